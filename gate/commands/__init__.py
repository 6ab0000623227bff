"""The commands, the steps that they share, and the one error boundary."""
