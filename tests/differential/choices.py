"""Choices that hypothesis makes. The first option is the simplest, and a failure shrinks to it."""

from hypothesis import strategies as st

_ZERO = 7_654_321_000
"""Hypothesis favours the integers in whatever modules are imported. None is near this one."""


class Chooser:
    def __init__(self, draw):
        self.draw = draw

    def pick(self, options):
        options = sorted(options) if isinstance(options, frozenset | set) else list(options)
        return options[self.draw(st.integers(_ZERO, _ZERO + len(options) - 1)) - _ZERO]

    def one_in(self, count):
        return self.pick(range(count)) == count - 1

    def shuffled(self, items):
        left = sorted(items)
        return [left.pop(self.pick(range(count))) for count in range(len(left), 0, -1)]
