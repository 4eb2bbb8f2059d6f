"""Vectors that come from counting: one co-occurrence matrix, and two ways to factorise it.

The kernels' cache notices edits in a kernel's own file and in `native`, so they call and read nothing else.
"""
