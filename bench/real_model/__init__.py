"""The gate beside promptfoo alone, on the answers of a real language model. docs/real-model.md has the method."""
