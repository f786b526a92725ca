"""Range Sums 2, AtCoder arc192_c: find a permutation and an array from sums."""
