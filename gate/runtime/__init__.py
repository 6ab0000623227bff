"""The process's own resources: time, signals, files, the log and the network."""
