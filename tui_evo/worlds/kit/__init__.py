"""Turns a plain Python file into a world. `tui_evo.kit` has the names that such a file imports."""
