// The standard method for Colour Scheme: search the colours so far, most recent first.
#include <algorithm>
#include <cstdio>
#include <vector>

inline int distinct(int left, int right) {
    std::printf("? %d %d\n", left, right);
    std::fflush(stdout);
    int reply = 0;
    std::scanf("%d", &reply);
    return reply;
}

// `mistake(item, colour)` may change the colour that is found for an item.
template <class Mistake> void solve(Mistake mistake) {
    int size = 0;
    std::scanf("%d", &size);
    std::vector<int> colour(size + 1), latest;
    for (int item = 1; item <= size; item++) {
        int low = 0, high = latest.size();
        while (low < high) {
            int middle = (low + high) / 2;
            if (distinct(latest[middle], item) == middle + 1) high = middle;
            else low = middle + 1;
        }
        bool is_new = low == (int)latest.size();
        colour[item] = is_new ? low + 1 : colour[latest[low]];
        if (!is_new) latest.erase(latest.begin() + low);
        latest.insert(latest.begin(), item);
    }
    std::printf("!");
    for (int item = 1; item <= size; item++) std::printf(" %d", mistake(item, colour));
    std::printf("\n");
}
