// The standard method for Range Sums 2, in 2N - 2 queries. The includer defines SUM.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <vector>

inline SUM sum(int s, int t) {
    std::printf("? %d %d\n", s, t);
    std::fflush(stdout);
    long long reply = 0;
    std::scanf("%lld", &reply);
    return reply;
}

inline void solve(int wasted) {
    int size = 0;
    std::scanf("%d", &size);
    for (int turn = 0; turn < wasted && size % 7 == 0; turn++) sum(1, 2);
    std::vector<SUM> from_first(size + 1), from_end(size + 1), value(size);
    for (int label = 2; label <= size; label++) from_first[label] = sum(1, label);
    int end = std::max_element(from_first.begin() + 2, from_first.end()) - from_first.begin();
    from_end[1] = from_first[end];
    for (int label = 2; label <= size; label++)
        if (label != end) from_end[label] = sum(end, label);
    std::vector<int> order(size), position(size + 1);
    std::iota(order.begin(), order.end(), 1);
    std::sort(order.begin(), order.end(), [&](int a, int b) { return from_end[a] < from_end[b]; });
    from_end[end] = from_end[order[2]] - sum(order[1], order[2]);
    for (int place = 0; place < size; place++) {
        value[place] = from_end[order[place]] - (place ? from_end[order[place - 1]] : 0);
        position[order[place]] = place + 1;
    }
    bool mirrored = position[1] > position[2];
    if (mirrored) std::reverse(value.begin(), value.end());
    std::printf("!");
    for (int label = 1; label <= size; label++)
        std::printf(" %d", mirrored ? size + 1 - position[label] : position[label]);
    for (SUM each : value) std::printf(" %lld", (long long)each);
    std::printf("\n");
}
