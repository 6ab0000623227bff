"""The base branch's stored runs. No I/O and no clock."""
