"""Teaching material, independent of the user interface."""
