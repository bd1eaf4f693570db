"""Decides an op's kernels and their loops, once for both targets."""
