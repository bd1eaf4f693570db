"""Cuts a call into launches."""
