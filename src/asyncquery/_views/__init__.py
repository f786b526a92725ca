"""Shows results to people, on a terminal or as an HTML page."""
