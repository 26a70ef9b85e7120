"""Read-only analyses of runs and champions, as data for `render`, `ui` and `cli` to present."""
