"""What the compiler and the runtime must agree on: dtypes, primitives and signatures."""

import time

LOADED_AT_NS = time.time_ns()
"""No module of the core or the runtime was read before this time."""
