"""The built-in problems. They use only the public API, as any other problem would."""
