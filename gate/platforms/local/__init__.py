"""Platforms that run on the job's own machine: promptfoo, pytest and any command."""
