"""The environments that networks evolve in. Each loads its kernel on first use, not on import."""
