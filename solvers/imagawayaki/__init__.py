"""Imagawayaki Man, from Aizu Online Judge: find the order of a row of cakes."""
