"""GitHub: the event, the runner's commands and files, and the REST API."""
