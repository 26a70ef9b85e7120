"""Run and champion files, run directories with their locks, and autosave."""
