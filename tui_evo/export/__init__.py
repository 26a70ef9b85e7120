"""Writes charts, trajectories and standalone policies for use outside tui-evo."""
