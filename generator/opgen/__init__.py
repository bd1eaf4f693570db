"""Fast, tail-safe tensor ops, generated from a few lines of spec."""
