"""One interaction, from its start to its verdict."""
