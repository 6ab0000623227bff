"""A CI gate for the eval suites of AI agents."""

__version__ = "1.0.0"
USER_AGENT = f"agent-eval-gate/{__version__}"
