"""Many cases: planning, running, shrinking and remembering them."""
