"""The `opgen` command."""

from opgen.cli.app import main

__all__ = ["main"]
