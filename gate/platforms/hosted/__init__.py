"""Platforms that run a suite on a server, and are reached over HTTP."""
