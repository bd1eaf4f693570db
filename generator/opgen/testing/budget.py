"""How deep the generated tests go, which the environment decides."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    plain: int
    unusual: int
    """How many calls of each sort there are to choose from."""
    keys: int
    """Exceeded only for the traits that every op must show."""
    shapes: int
    """For each chosen call, how many more are made by changing one of its sizes."""
    elements: int
    """In all of those."""
    alone: bool = True
    """Whether each op shows every dtype and layout, or a library's ops show them between them."""


BRIEF = Budget(plain=30, unusual=20, keys=0, shapes=3, elements=40_000, alone=False)
USUAL = Budget(plain=166, unusual=333, keys=14, shapes=16, elements=250_000)
FULL = Budget(plain=166, unusual=333, keys=10_000, shapes=200, elements=3_000_000)


def chosen_budget() -> Budget:
    if os.environ.get("OPGEN_TEST_FULL") == "1":
        return FULL
    return BRIEF if os.environ.get("OPGEN_TEST_BRIEF") == "1" else USUAL
