"""What runs on a machine with a GPU. `python -m gpu` runs all of it."""
