// range-sums: the standard method, with sums kept in 32 bits.
#define SUM int
#include "sums.hpp"

int main() { solve(0); }
