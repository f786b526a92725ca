"""What we write for other tools: standalone solvers, packages and starter files."""
