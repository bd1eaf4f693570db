"""The runtime's own native code, in the Python that `translate` takes.

Only `layout` is imported on a warm cache.
"""
