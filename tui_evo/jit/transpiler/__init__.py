"""Compiles an allowlisted subset of Python without changing its meaning.

The front end (`program.py`) rewrites functions into a smaller language and does not import numba.
The back end (`backend.py`) compiles that with guards. A guard fails wherever machine arithmetic
could differ from CPython's, or CPython could raise. The call is then *deferred*: it returns an
error status, and the caller repeats it in CPython.
"""
