"""Writes scheduled ops as Python text. Nothing here decides what they compute."""
