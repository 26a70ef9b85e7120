"""Reusable widgets. They receive values and post messages; none modifies a run."""
