"""Compiled building blocks that all worlds share: the SIMD type, random numbers and the cache.

This is the only package that imports numba. `seeds`, `exact_math` and `compiler_process` do not.
"""
