"""The order of work for `run`, `check` and `demo`, and the one error boundary."""
