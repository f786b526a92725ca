"""Many runs: planning, judging, shrinking and storing them."""
