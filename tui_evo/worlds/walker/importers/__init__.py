"""Converts other programs' files to bodies."""
