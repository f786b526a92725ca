"""Colour Scheme, DMOJ dmopc23c1p3: find which items of an array are equal."""
