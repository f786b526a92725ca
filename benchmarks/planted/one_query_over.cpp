// range-sums: three wasted queries when N is a multiple of 7, which is one too many.
#define SUM long long
#include "sums.hpp"

int main() { solve(3); }
