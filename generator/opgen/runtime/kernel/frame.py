"""A kernel's one argument. Its attributes are what the op's tiling function declared."""

from dataclasses import dataclass
from typing import assert_never

from llvmlite import ir
from numba.core import types

from opgen.core.dtypes import DType, promote
from opgen.runtime.arguments import CELL_WORDS
from opgen.runtime.kernel.arguments import Arguments
from opgen.runtime.kernel.bridge import type_of
from opgen.runtime.kernel.flow import Variable
from opgen.runtime.kernel.optional import Absent, Kept
from opgen.runtime.kernel.panels import PackedPanel, PanelLoop, SharedPanel
from opgen.runtime.kernel.reductions import Slot
from opgen.runtime.kernel.sweeps import Loop
from opgen.runtime.kernel.turning import Turned
from opgen.runtime.kernel.views import View
from opgen.runtime.lanes.context import Setting, setting
from opgen.runtime.lanes.value import constant
from opgen.runtime.lanes.vector import I64
from opgen.runtime.tiling.key import OUTER, Access, Buffer, Key, Layout, Panel, Scalar, State, Walk


@dataclass(frozen=True, eq=False)
class Frame(Arguments):
    def attribute(self, name: str) -> object:
        key = self.key
        match entry := key.named[name]:
            case bool():
                return constant(entry)
            case DType():
                return entry
            case Scalar():
                return self.number(entry.cell, entry.dtype)
            case Walk():
                loop, panels = Loop.of(self, name), self._shared_panels(name)
                return PanelLoop(loop, panels) if panels else loop
            case State():
                return Slot.of(self, name, entry)
            case Buffer():
                walk = key.walk(entry.loop)
                if not walk.room:
                    return Absent(entry.dtype)
                lanes = walk.lanes * key.walk(OUTER).lanes
                return Kept(Variable.of(promote(key.work, entry.dtype), lanes, walk.room))
            case Access():
                if entry.layout is Layout.ABSENT:
                    return Absent(entry.dtype)
                if entry.panel is None:
                    return View.of(self, name, entry)
                if entry.panel is Panel.TURNED:
                    return Turned.of(self, name, entry)
                if setting().cuda:
                    return SharedPanel(name, View.of(self, name, entry))
                return PackedPanel.of(self, name, entry)
            case _:
                assert_never(entry)

    def _shared_panels(self, loop: str) -> tuple[SharedPanel, ...]:
        views = ((n, e) for n, e in self.key.entries if isinstance(e, Access) and e.loop == loop)
        return tuple(
            SharedPanel(n, View.of(self, n, e)) for n, e in views if e.panel and setting().cuda
        )


def frame_type(key: Key, target: Setting) -> types.Type:
    if target.cuda:
        leaves = [I64] * (key.cells * CELL_WORDS + len(key.words))
    else:
        leaves = [I64.as_pointer(), I64.as_pointer(), I64, I64, I64]
    return type_of(Frame(key, tuple(ir.Constant(leaf, None) for leaf in leaves)), target)
