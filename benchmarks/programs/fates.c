// Solvers whose verdict is known. -DFATE=NAME picks how one goes wrong, and -DTWICE the problem.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { AC, WA, PE, QLE, TLE, ILE, MLE, OLE, RTE } fate = FATE;
char *volatile kept;

// Meets any fate that does not depend on the problem. It ignores a rejection, as solvers often do.
static void go_wrong(void) {
    if (fate == PE) puts("rubbish"), fflush(stdout), abort();
    if (fate == RTE) abort();
    if (fate == ILE) getchar(), getchar();
    while (fate == TLE) kept = 0;
    while (fate == OLE) fputs("                                ", stdout);
    for (int i = 0; fate == MLE && i < 256; i++) kept = memset(malloc(1 << 20), 1, 1 << 20);
}

#if defined TWICE  // examples/run_twice.py; only the second run goes wrong
int main(void) {
    char run[9], given[32];
    int number = 0;
    if (scanf("%8s %31s", run, given) != 2) return 1;
    if (!strcmp(run, "first")) {
        for (int bit = 19; bit >= 0; bit--) putchar('a' + (atoi(given) >> bit & 1));
        return puts("") < 0;
    }
    go_wrong();
    for (char *letter = given; *letter; letter++) number = 2 * number + *letter - 'a';
    printf("%d\n", number + (fate == WA));
}
#elif defined MANAGED  // the manager in olympiads.py; only process 2 goes wrong
int main(int argc, char **argv) {
    if (argc < 2 || atoi(argv[1]) != 2) fate = AC;
    for (int number; fread(&number, 4, 1, stdin); fflush(stdout)) {
        go_wrong();
        number += 1 + (fate == WA);
        fwrite(&number, 4, 1, stdout);
    }
}
#else  // examples/guess_number.py
int main(void) {
    int low = 1, high, is_at_most;
    if (scanf("%d", &high) != 1) return 1;
    while (low < high || fate == QLE) {
        int middle = (low + high) / 2;
        printf("? %d\n", middle), fflush(stdout);
        if (scanf("%d", &is_at_most) != 1 || is_at_most < 0) abort();
        is_at_most ? (high = middle) : (low = middle + 1);
    }
    go_wrong();
    printf("! %d\n", fate != WA ? low : low > 1 ? low - 1 : 2);
}
#endif
