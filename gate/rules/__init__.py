"""The decisions. No I/O and no clock."""
