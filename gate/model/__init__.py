"""The words that every other folder shares."""
