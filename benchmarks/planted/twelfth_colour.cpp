// colour-scheme: wrong once there are twelve colours.
#include "colours.hpp"

int main() {
    solve([](int item, std::vector<int> &colour) { return std::min(colour[item], 11); });
}
