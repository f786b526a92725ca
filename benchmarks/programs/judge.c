// The judge of gaps.py, as an ICPC validator. Its case file holds the number of queries.
#include <stdio.h>

int main(int argc, char **argv) {
    int count, a, b;
    char tag;
    fscanf(fopen(argv[1], "r"), "%d", &count);
    printf("%d\n", count);
    fflush(stdout);
    while (scanf(" %c", &tag) == 1 && tag == '?' && scanf("%d %d", &a, &b) == 2) {
        printf("%d\n", b - a);
        fflush(stdout);
    }
    return tag == '!' ? 42 : 43;
}
