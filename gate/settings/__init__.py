"""Settings: declared in `model`, read from inputs, flags and a config file, and combined in `resolve`."""
