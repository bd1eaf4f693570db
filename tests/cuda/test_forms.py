"""Every kind of CUDA kernel that a key can describe runs on the emulator, and is right."""

import re
from dataclasses import fields

import pytest
from gpu.calls import CALLS

import opgen
from opgen.runtime.cuda.assembler import assemble
from opgen.runtime.tiling.cuda import WARP
from opgen.runtime.tiling.key import Access, Form, Layout, Panel, State, Walk

ONLY_ON_THE_CPU = ("brief", "overlaps", "packs", "tabled", Layout.DILATED)
FLAGS = [f.name for f in fields(Walk) if f.type is bool and f.name not in ONLY_ON_THE_CPU]
TRAITS = [
    *Form,
    *(layout for layout in Layout if layout not in ONLY_ON_THE_CPU),
    *(f"{flag}={value}" for flag in FLAGS for value in (False, True)),
    *(f"{form} in phase {phase}" for form in (Form.ROWS, Form.COLUMNS) for phase in (None, 0, 1)),
    "rows in phase 2",
    *(f"long {form}" for form in (Form.ROWS, Form.COLUMNS, Form.BLOCKED)),
    *(f"panel of {panel}" for panel in (Panel.LANES, Panel.ROWS)),
    *(f"{kind} by a {team}" for kind in ("fold", "scan") for team in ("thread", "warp", "block")),
    *(f"bounds in {form}" for form in (Form.POINTWISE, Form.BLOCKED)),
    *(f"gathered and {layout}" for layout in (Layout.REPEATED, Layout.ALIGNED)),
    *(f"atomic {kind}" for kind in ("add.f32", "add.u64", "max.s32", "min.u32")),
]

pytestmark = pytest.mark.parametrize("index_bits", [32, 64])


def traits_of(key, ptx):
    yield from (key.form, f"{key.form} in phase {key.phase}")
    yield from (f"atomic {kind}" for kind in re.findall(r"\bred\.global\.(\S+)", ptx))
    team = "thread" if key.sharing == 1 else "warp" if key.sharing <= WARP else "block"
    for _, entry in key.entries:
        if isinstance(entry, Access):
            yield from (entry.layout, f"panel of {entry.panel}")
            yield entry.bounds and f"bounds in {key.form}"
            yield entry.gathered and f"gathered and {entry.layout}"
        elif isinstance(entry, Walk):
            yield from (f"{flag}={getattr(entry, flag)}" for flag in FLAGS)
            yield entry.long and f"long {key.form}"
        elif isinstance(entry, State):
            yield f"{'scan' if entry.scans else 'fold'} by a {team}"


@pytest.fixture(autouse=True)
def emulated(index_bits):
    with opgen.emulate_cuda(wide_indices=index_bits == 64):
        yield


@pytest.mark.parametrize("name", CALLS)
def test_a_call_agrees_with_numpy(name, index_bits):
    call = CALLS[name]
    assert {launch.key.index_bits for launch in call.launches} == {index_bits}
    call.check(call.function(*call.arguments))


@pytest.mark.parametrize("name", CALLS)
def test_a_calls_kernels_assemble_with_no_spill(name):
    assert {assemble(ptx).spill_bytes for ptx in CALLS[name].kernels} == {0}


def test_the_calls_show_every_trait_of_a_key():
    kernels = ((each.key, call.ptx(each)) for call in CALLS.values() for each in call.launches)
    shown = {trait for key, ptx in kernels for trait in traits_of(key, ptx)}
    assert [trait for trait in TRAITS if trait not in shown] == []


def test_a_scatter_of_bools_is_atomic_on_wider_numbers():
    assert any("red.global" in ptx for ptx in CALLS["scatter of bools"].kernels)
