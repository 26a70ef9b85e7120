"""Rasterizes shapes and draws diagrams, for terminal cells and for GIFs.

An image is an array of `Ink` values. In a terminal, each pixel is one braille dot.
"""
