"""Threads, worker processes, timeouts and background tasks. Importing them does not load numpy."""
