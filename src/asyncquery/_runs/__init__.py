"""Plans many runs, judges them on pools of workers, shrinks failures and stores results."""
