// colour-scheme: wrong only at N = 1.
#include "colours.hpp"

int main() {
    solve([](int item, std::vector<int> &colour) { return colour.size() == 2 ? 0 : colour[item]; });
}
