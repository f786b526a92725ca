// colour-scheme: an array that is one item too short.
#include <array>

#include "colours.hpp"

int main() {
    static std::array<int, 5000> copy;
    solve([](int item, std::vector<int> &colour) { return copy.at(item) = colour[item]; });
}
