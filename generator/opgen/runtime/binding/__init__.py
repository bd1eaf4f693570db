"""Matches a call's arguments with its op's signature."""

from opgen.runtime.binding.call import Call

__all__ = ["Call"]
