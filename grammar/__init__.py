"""The grammar of `.opspec` files, as package data."""
