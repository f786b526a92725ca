// Asks as many queries as the judge names, one at a time.
#include <stdio.h>

int main(void) {
    int count, reply;
    scanf("%d", &count);
    for (int turn = 0; turn < count; turn++) {
        printf("? %d %d\n", turn, count);
        fflush(stdout);
        scanf("%d", &reply);
    }
    puts("!");
}
