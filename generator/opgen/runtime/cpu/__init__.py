"""The CPU target: its compiler and its launcher."""
