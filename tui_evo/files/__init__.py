"""Validated reads and atomic writes of users' files, and the standard streams."""
