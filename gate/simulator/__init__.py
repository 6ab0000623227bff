"""Simulated platforms on loopback, for `eval-gate demo` and the tests. A real run never imports this."""
