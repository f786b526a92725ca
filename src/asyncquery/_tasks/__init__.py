"""Models any problem as a task: a judge with its cases, limits and scoring."""
