"""Input, output and job control for a real terminal, which may be on a slow connection."""
