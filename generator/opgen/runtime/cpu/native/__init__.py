"""The launcher and the thread pool, in numba. Only `layout` is imported on a warm cache."""
