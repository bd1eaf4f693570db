"""The CUDA target: its compiler and its launcher."""
