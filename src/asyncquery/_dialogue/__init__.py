"""Holds the dialogue of one case: each kind of solver and of judge, and what joins them."""
