"""All that generated code imports. Nothing here imports the compiler."""

import opgen.core  # noqa: F401  (starts the clock by which the cache knows stale modules)
