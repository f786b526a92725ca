"""Tasks: a judge with its cases, limits and scoring, whatever it was made from."""
