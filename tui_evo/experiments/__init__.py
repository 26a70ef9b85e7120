"""Experiments that compare settings over many seeds: planning, execution and statistics."""
