"""The built-in worlds that are world files, and import only `tui_evo.kit`."""
