"""The quickest way through a call that has been made before, all of it in native code."""

import sys
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np

from opgen.runtime.cpu import threads
from opgen.runtime.cpu.native.layout import Recall
from opgen.runtime.cpu.routines import builtin
from opgen.runtime.keys import keep
from opgen.runtime.plan import Plan
from opgen.runtime.recording import TRACING
from opgen.runtime.targets import EMULATION

Arguments = tuple[tuple[Any, ...], tuple[Any, ...], Any, Any, Any]
"""The tensors, the attributes, `out`, `keepdims` and `device`."""

_FLAG_BITS = 63


class Shortcuts:
    """Plans, by the fingerprints of calls on NumPy arrays and CPU tensors."""

    def __init__(self, *, fixes_integers: bool = False, ignores: Sequence[int] = ()) -> None:
        """The values of the ints and floats in the attributes at `ignores` tell no calls apart."""
        self.run: Callable[..., Any] = _unknown
        """Takes the `Arguments`. Gives the call's result, or None, having done nothing."""
        self._fingerprint: Callable[..., bytes | None] = _unknown
        self._known: dict[Any, tuple[bytes, Plan, object]] = {}
        self._fixes_integers = fixes_integers
        self.ignored = sum(1 << at for at in ignores if at < _FLAG_BITS)
        self._reads_torch: bool | None = None
        _ALL.add(self)

    def add(self, arguments: Arguments, plan: Callable[..., Any]) -> None:
        """The plan must be right for every call whose fingerprint is that of this one."""
        if self._reads_torch != ("opgen.runtime.arrays.torch" in sys.modules):
            self._bind()
        if found := self._fingerprint(*arguments):
            _, attributes, _, keepdims, device = arguments
            entry = found, plan, _frozen((attributes, keepdims, device))
            keep(self._known, _hash(found), entry)

    def find(self, arguments: Arguments) -> Plan | None:
        found = self._fingerprint(*arguments)
        entry = self._known.get(_hash(found)) if found else None
        return entry[1] if entry and entry[0] == found else None

    def _bind(self) -> None:
        abi = None
        if reads_torch := "opgen.runtime.arrays.torch" in sys.modules:
            from opgen.runtime.arrays.torch_abi import torch_abi

            abi = torch_abi()
        rules = self._fixes_integers, self.ignored
        record = Recall(self._known, np.ndarray, *rules, TRACING, EMULATION, abi)
        self.run, self._fingerprint = builtin("recall", record), builtin("fingerprint", record)
        self._reads_torch = reads_torch


_ALL: WeakSet[Shortcuts] = WeakSet()


def _forget_all() -> None:
    for shortcuts in list(_ALL):
        shortcuts._known.clear()


threads.on_change(_forget_all)


def _hash(fingerprint: bytes) -> int:
    return int.from_bytes(fingerprint[:8], sys.byteorder)


def _unknown(*arguments: object) -> None:
    return None


def _frozen(value: object) -> object:
    """Keeps alive each object whose address is in a fingerprint, whatever happens to a list."""
    return (value, *map(_frozen, value)) if isinstance(value, tuple | list) else value
