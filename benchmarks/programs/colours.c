// Colour Scheme by the standard method.
#include <stdio.h>
#include <string.h>

int colour[5001], latest[5001], size, count;

int main(void) {
    scanf("%d", &size);
    for (int item = 1; item <= size; item++) {
        int low = 0, high = count, reply;
        while (low < high) {
            int middle = (low + high) / 2;
            printf("? %d %d\n", latest[middle], item);
            fflush(stdout);
            scanf("%d", &reply);
            if (reply == middle + 1) high = middle;
            else low = middle + 1;
        }
        colour[item] = low == count ? ++count : colour[latest[low]];
        memmove(latest + 1, latest, low * sizeof(int));
        latest[0] = item;
    }
    printf("!");
    for (int item = 1; item <= size; item++) printf(" %d", colour[item]);
    puts("");
}
