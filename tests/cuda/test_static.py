"""What compiled kernels must look like, in every loop form and at the shapes that models use."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache

import pytest
from gpu.calls import Call

from opgen import TensorType
from opgen.runtime.cuda.assembler import assemble
from opgen.runtime.tiling.key import Access, Form, Layout, Walk
from opgen.testing.emulator import fusable_multiplies, parse

SQUARE = (4096, 4096)
ROWS = (10, 128, 768, 1001, 4096, 16384, 50257)
SIN_COS_STACK = 32
"""Bytes that libdevice's range reduction takes, for angles beyond about 100,000."""


@dataclass(frozen=True)
class Case:
    op: str
    dtype: str
    shapes: tuple
    attributes: tuple = ()

    def __str__(self):
        shapes = ("x".join(map(str, shape)) for shape in self.shapes)
        attributes = (str(each) for each in self.attributes if not isinstance(each, TensorType))
        return "-".join([self.op, self.dtype, *shapes, *attributes])

    @property
    def call(self):
        tensors = [TensorType(shape, self.dtype) for shape in self.shapes]
        return Call(self.op, (*tensors, *self.attributes))

    def __getattr__(self, name):
        return getattr(self.call, name)


def norm(op, dtype, length):
    vectors = {"softmax": 0, "rms_norm": 1, "layer_norm": 2}[op]
    return Case(op, dtype, ((4096, length), *[(length,)] * vectors))


POINTWISE = [
    *(Case("add", dtype, (SQUARE, SQUARE)) for dtype in ("f32", "f16", "bf16", "f64", "i16", "u8")),
    *(Case(op, "f32", (SQUARE,)) for op in ("exp", "tanh", "gelu", "silu")),
    Case("gelu", "bf16", (SQUARE,), ("tanh",)),
    Case("tanh", "f16", ((4096 * 4096 + 1,),)),
    Case("subtract", "f32", (SQUARE, (4096,))),
    Case("multiply", "bf16", ((4096, 1001), (1001,))),
    Case("divide", "f32", (SQUARE, (4096, 1))),
    Case("polar", "f32", (SQUARE, SQUARE)),
    Case("polar", "f32", (SQUARE, (4096,))),
]
NORMS = [
    *(norm("softmax", dtype, length) for dtype in ("f32", "bf16") for length in ROWS),
    *(norm("layer_norm", "f32", length) for length in ROWS),
    *(norm("rms_norm", "f16", length) for length in (1001, 4096, 16384)),
    *(norm("layer_norm", "bf16", length) for length in (1001, 4096)),
    norm("softmax", "f64", 4096),
]
REDUCTIONS = [
    *(Case("sum", dtype, (SQUARE,), (axis,)) for dtype in ("f32", "bf16") for axis in (0, 1, None)),
    Case("mean", "f16", ((4096, 50257),), (1,)),
    Case("mean", "f64", (SQUARE,), (0,)),
    Case("max", "f32", ((4096, 1001),), (1,)),
    Case("softmax", "f32", (SQUARE,), (0,)),
]
IDS = TensorType((4096,), "i64")
BLOCKED = [
    *(Case("matmul", dtype, (SQUARE, SQUARE)) for dtype in ("f32", "bf16", "f64")),
    Case("max_plus", "f32", (SQUARE, SQUARE)),
    Case("correlate", "f32", ((65536,), (64, 9))),
]
SCANS = [
    *(Case("running_sum", dtype, (SQUARE,), (1,)) for dtype in ("f32", "bf16")),
    Case("running_sum", "f32", ((64, 1 << 20),), (0,)),
    Case("decaying", "f32", (SQUARE, SQUARE), (1,)),
]
INDEXED = [
    Case("totals", "f32", (SQUARE,), (IDS, 100)),
    Case("peaks", "f32", ((4096,),), (IDS, 100)),
    Case("differences", "f32", (SQUARE,)),
    Case("take", "f32", ((4096,),), (TensorType(SQUARE, "i64"),)),
    Case("embed", "bf16", (SQUARE,), (IDS,)),
]
STREAMING = POINTWISE + NORMS + REDUCTIONS
CASES = STREAMING + BLOCKED + SCANS + INDEXED


def is_regular(case):
    """Whether every row starts at an aligned address. sin and cos also read a table."""
    return case.op != "polar" and all(shape[-1] % 8 == 0 for shape in case.shapes)


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


@cache
def functions(ptx):
    return tuple(parse(ptx).functions.values())


def instructions(ptx):
    return [instruction for function in functions(ptx) for instruction in function.instructions]


def accesses(ptx, opcode):
    """How many instructions load from, or store to, global memory, by their width in bits."""
    widths = Counter()
    for instruction in instructions(ptx):
        if instruction.opcode == opcode and "global" in instruction.modifiers:
            count = next((int(m[1]) for m in instruction.modifiers if m in ("v2", "v4")), 1)
            widths[count * int(instruction.modifiers[-1][1:])] += 1
    return widths


def vectors_walk(key):
    return max((e for _, e in key.entries if isinstance(e, Walk)), key=lambda walk: walk.lanes)


def doubles(ptx):
    return {i.opcode for i in instructions(ptx) if "f64" in i.modifiers}


def wide_index_steps(ptx):
    """Arithmetic that a 64-bit index needs, and a 32-bit offset from a pointer does not.

    A product of two numbers that were widened from 32 bits is one machine instruction.
    """
    narrow = set(re.findall(r"(?:cvt\.u64|ld\.param)\.u32\s+(%rd\d+)", ptx))
    narrow |= set(re.findall(rf"and\.b64\s+(%rd\d+), %rd\d+, {2**32 - 1};", ptx))
    return [
        i.text
        for i in instructions(ptx)
        if i.opcode in ("mul", "mad", "div", "rem", "setp") and i.modifiers[-1] in ("s64", "u64")
        if i.opcode != "mul" or not narrow.issuperset(re.findall(r"%rd\d+", i.text)[1:])
    ]


def fusable(ptx):
    return [pair for function in functions(ptx) for pair in fusable_multiplies(function)]


@each(CASES)
def test_everything_stays_in_registers(case):
    for ptx in case.kernels:
        assembly = assemble(ptx)
        assert assembly.spill_bytes == 0
        assert assembly.stack_bytes <= (SIN_COS_STACK if case.op == "polar" else 0)
        assert assembly.registers <= (64 if case in POINTWISE and is_regular(case) else 128)


@each([norm("layer_norm", "bf16", 1001), *(norm("softmax", "bf16", n) for n in (768, 1001, 4096))])
def test_three_blocks_of_a_row_op_fit_on_a_multiprocessor(case):
    (launch,) = case.launches
    assert 3 * launch.threads * assemble(*case.kernels).registers <= 65536


def test_a_kernel_short_of_registers_spills():
    (ptx,) = norm("softmax", "f32", 16384).kernels
    assembly = assemble(re.sub(r"\.maxntid.*", ".maxnreg 24", ptx))
    assert assembly.spill_bytes > 0
    assert assembly.stack_bytes > SIN_COS_STACK


@each([case for case in CASES if case.dtype != "f64"])
def test_no_f64_is_used_unasked(case):
    for ptx in case.kernels:
        # The slow path of sin and cos converts, multiplies by pi and converts back.
        assert doubles(ptx) <= ({"cvt", "mul"} if case.op == "polar" else set())


def test_f64_is_seen_where_it_is_asked_for():
    assert "add" in doubles(*Case("add", "f64", (SQUARE, SQUARE)).kernels)


@each([case for case in STREAMING + SCANS if case.shapes[0][-1] != 10])
def test_the_first_input_and_a_full_output_move_128_bits_at_a_time(case):
    *_, last = launches = case.launches
    first = next(launch for launch in launches if launch.blocks > 16)
    checks = [(first, "ld")] if case.op in ("sum", "mean", "max") else [(first, "ld"), (last, "st")]
    for launch, opcode in checks:
        held = vectors_walk(launch.key).lanes * 8 * TensorType((), case.dtype).dtype.itemsize
        bits = 64 if (case.op, opcode) == ("polar", "ld") else 128  # Its result is twice as wide.
        assert accesses(case.ptx(launch), opcode)[bits] * bits >= held


@each([case for case in BLOCKED + INDEXED if case.op != "peaks"])
def test_other_forms_move_their_aligned_tensors_in_groups(case):
    """A thread of the blocked form has four lanes. `correlate` has no aligned input."""
    bits = 64 if (case.op, case.dtype) == ("matmul", "bf16") else 128
    for opcode in ("st",) if case.op == "correlate" else ("ld", "st"):
        halved = (case.op, opcode) == ("take", "st")  # Its positions are twice as wide.
        assert any(accesses(ptx, opcode)[bits >> halved] for ptx in case.kernels)


@each([case for case in POINTWISE + NORMS + SCANS if is_regular(case)])
def test_aligned_rows_have_no_narrower_access(case):
    (ptx,) = case.kernels
    assert set(accesses(ptx, "ld")) == set(accesses(ptx, "st")) == {128}


def test_narrow_accesses_are_seen_where_an_input_is_not_aligned():
    case = Case("exp", "f32", (SQUARE,))
    (launch,) = case.launches
    entries = dict(launch.key.entries)
    entries["x"] = replace(entries["x"], layout=Layout.ADJACENT)
    ptx = case.ptx(replace(launch, key=replace(launch.key, entries=tuple(entries.items()))))
    assert set(accesses(ptx, "ld")) == {32}


def loads_per_element(case):
    """Of all inputs together, not counting the path for a group that an end of the row cuts."""
    (launch,) = case.launches
    walk, loads = vectors_walk(launch.key), accesses(*case.kernels, "ld")
    aligned = [e for _, e in launch.key.entries if isinstance(e, Access)][:-1]
    inputs = sum(access.layout is Layout.ALIGNED for access in aligned)
    return loads[128] * 128 / (inputs * walk.lanes * 8 * aligned[0].dtype.itemsize)


@each([case for case in NORMS if 10 < case.shapes[0][-1] <= 16384])
def test_a_row_that_fits_in_registers_is_loaded_once(case):
    (launch,) = case.launches
    assert launch.key.form is Form.ROWS
    assert vectors_walk(launch.key).single
    assert loads_per_element(case) == 1


def test_a_row_that_does_not_fit_is_seen_to_be_loaded_again():
    assert loads_per_element(norm("softmax", "f32", 2**18)) > 1


@each([case for case in STREAMING + BLOCKED + SCANS if case.op not in ("polar", "max_plus")])
def test_indices_have_32_bits(case):
    """The cases left out compute with 64-bit integers of their own."""
    for launch in case.launches:
        assert launch.key.index_bits == 32
        assert wide_index_steps(case.ptx(launch)) == []


@each([Case("exp", "f32", ((2**31 + 1,),)), Case("softmax", "bf16", ((2**20, 4096),))])
def test_huge_tensors_get_64_bit_indices_and_still_do_not_spill(case):
    (launch,) = case.launches
    assert launch.key.index_bits == 64
    assert wide_index_steps(*case.kernels)
    assert assemble(*case.kernels).spill_bytes == 0


@each(CASES)
def test_the_assembler_may_fuse_no_multiply(case):
    for ptx in case.kernels:
        assert fusable(ptx) == []


def test_a_multiply_with_no_stated_rounding_is_seen():
    (ptx,) = norm("softmax", "f32", 4096).kernels
    assert fusable(re.sub(r"\b(mul|add|sub)\.rn\.", r"\1.", ptx))


@pytest.mark.parametrize(("length", "most_idle"), [(10, 2), (768, 0), (1001, 23), (1536, 0)])
def test_a_team_has_few_more_lanes_than_its_row(length, most_idle):
    (launch,) = norm("softmax", "f32", length).launches
    assert launch.key.form is Form.ROWS
    assert 0 <= vectors_walk(launch.key).span - length <= most_idle


@pytest.mark.parametrize(("length", "shuffles"), [(10, 1), (768, 5), (1024, 5), (4096, 8)])
def test_a_fold_shuffles_once_for_each_halving_at_most(length, shuffles):
    (ptx,) = Case("sum", "f32", ((4096, length),), (1,)).kernels
    assert sum(each.opcode == "shfl" for each in instructions(ptx)) == shuffles


@pytest.mark.parametrize(("columns", "width"), [(1001, 1), (1002, 2), (1004, 4)])
def test_columns_move_in_the_widest_groups_that_every_row_aligns(columns, width):
    key = Case("sum", "f32", ((4096, columns),), (0,)).launches[0].key
    assert (vectors_walk(key).width, key.access("x").layout) == (width, Layout.ALIGNED)


@each(BLOCKED)
def test_the_panels_of_a_contraction_share_two_barriers(case):
    (ptx,) = case.kernels
    assert sum(each.opcode in ("bar", "barrier") for each in instructions(ptx)) == 2
