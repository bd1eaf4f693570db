"""Proofs that positions are inside their dimensions."""

from opgen.check.bounds.prove import prove_bounds

__all__ = ["prove_bounds"]
