"""Syntax trees to typed ops: names, dimensions, dtypes and inlining."""

from opgen.check.library import check_text, load

__all__ = ["check_text", "load"]
