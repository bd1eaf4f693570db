"""The specs of the standard ops, as package data."""
