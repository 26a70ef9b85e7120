"""The state of a run, and the loop that computes each generation from the previous one."""
