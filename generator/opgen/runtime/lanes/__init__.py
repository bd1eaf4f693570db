"""The arithmetic of every kernel, on both targets, as Python functions that emit LLVM IR."""
