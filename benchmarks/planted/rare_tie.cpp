// colour-scheme: wrong when an item ties with those 3 and 7 before it, and with none between.
#include "colours.hpp"

int main() {
    solve([](int item, std::vector<int> &colour) {
        auto at = colour.begin() + item;
        bool ties = item > 7 && at[-3] == *at && at[-7] == *at && std::count(at - 7, at, *at) == 2;
        return ties ? *at % (int)(colour.size() - 1) + 1 : *at;
    });
}
