"""Integer instructions against Python's unbounded integers."""

import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest

from opgen.testing.emulator.values import TYPES, bits, width

COUNTS = [0, 1, 7, 15, 16, 31, 32, 33, 63, 64, 65, 200, 257, 2**32 - 1]


def edges(type_):
    info = np.iinfo(TYPES[type_])
    noise = np.frombuffer(np.random.default_rng(0).bytes(6 * info.bits // 8), info.dtype)
    return [info.min, info.max, -1 if info.min else 2, 0, 1, 3, *noise.tolist()]


@pytest.fixture
def check(evaluate):
    def check(instruction, result, function, *sources):
        """A source is a type, or the values of a 32-bit operand."""
        types = [source if isinstance(source, str) else "u32" for source in sources]
        rows = list(itertools.product(*(edges(s) if isinstance(s, str) else s for s in sources)))
        columns = [np.array([row[n] for row in rows], TYPES[t]) for n, t in enumerate(types)]
        expected = [function(*row) % 2 ** width(result) for row in rows]
        assert bits(evaluate(instruction, result, *columns)).tolist() == expected, instruction

    return check


@pytest.mark.parametrize("t", ["u16", "s16", "u32", "s32", "u64", "s64"])
def test_arithmetic(check, t):
    size = width(t)
    functions = {
        "add": operator.add,
        "sub": operator.sub,
        "min": min,
        "max": max,
        "mul.lo": operator.mul,
        "mul.hi": lambda a, b: a * b >> size,
        "div": lambda a, b: int(Fraction(a, b)) if b else -1,
        "rem": lambda a, b: a - b * int(Fraction(a, b)) if b else -1,
    }
    for name, function in functions.items():
        check(f"{name}.{t}", t, function, t, t)
    check(f"mad.hi.{t}", t, lambda a, b, c: (a * b >> size) + c, t, t, t)
    check(f"shr.{t}", t, lambda a, n: a >> min(n, 64), t, COUNTS)
    check(f"shl.b{size}", t, lambda a, n: a << min(n, 64), t, COUNTS)
    check(f"setp.lt.{t}", "pred", operator.lt, t, t)
    if size < 64:
        wide = f"{t[0]}{2 * size}"
        check(f"mul.wide.{t}", wide, operator.mul, t, t)
        check(f"mad.wide.{t}", wide, lambda a, b, c: a * b + c, t, t, wide)


@pytest.mark.parametrize("size", [32, 64])
def test_bit_fields(check, size):
    u, s = f"u{size}", f"s{size}"

    def extract(a, start, length, is_signed):
        start, length = start & 255, length & 255
        field = a >> start & 2**length - 1
        return field - 2**length if is_signed and length and field >> length - 1 else field

    def insert(field, base, start, length):
        mask = 2 ** (length & 255) - 1 << (start & 255)
        return base & ~mask | field << (start & 255) & mask

    check(f"bfe.{u}", u, lambda *row: extract(*row, False), u, COUNTS, COUNTS)
    check(f"bfe.{s}", s, lambda *row: extract(*row, True), s, COUNTS, COUNTS)
    check(f"bfi.b{size}", u, insert, u, u, COUNTS, COUNTS)
    check(f"popc.b{size}", "u32", int.bit_count, u)
    check(f"clz.b{size}", "u32", lambda a: size - a.bit_length(), u)
    check(f"bfind.{s}", "u32", lambda a: max(a, ~a).bit_length() - 1, s)
    check(f"bfind.shiftamt.{u}", "u32", lambda a: size - a.bit_length() if a else -1, u)
    check(f"brev.b{size}", u, lambda a: int(f"{a:0{size}b}"[::-1], 2), u)


def test_words(check):
    def permute(a, b, selectors):
        source = (b << 32 | a).to_bytes(8, "little")
        picks = [selectors >> shift & 15 for shift in (0, 4, 8, 12)]
        chosen = [255 * (source[n - 8] > 127) if n > 7 else source[n] for n in picks]
        return int.from_bytes(chosen, "little")

    u = "u32"
    check("prmt.b32", u, permute, u, u, u)
    check("lop3.b32", u, lambda a, b, c, _: a & b | ~c, u, u, u, [0xF0 & 0xCC | 0x55])
    check("shf.l.wrap.b32", u, lambda a, b, n: (b << 32 | a) << n % 32 >> 32, u, u, COUNTS)
    check("shf.r.clamp.b32", u, lambda a, b, n: (b << 32 | a) >> min(n, 32), u, u, COUNTS)
    check("add.sat.s32", u, lambda a, b: min(max(a + b, -(2**31)), 2**31 - 1), "s32", "s32")


def test_conversions(check):
    check("cvt.u64.s32", "u64", int, "s32")
    check("cvt.s64.u32", "s64", int, "u32")
    check("cvt.u16.s64", "u16", int, "s64")
    check("cvt.s32.s8", "s32", lambda a: (a + 128) % 256 - 128, "u32")
    check("cvt.sat.u16.s32", "u16", lambda a: min(max(a, 0), 65535), "s32")


@pytest.mark.parametrize(
    ("chain", "function"),
    [
        ("add.cc.u32 %r4, %r0, %r2; addc.u32 %r5, %r1, %r3;", operator.add),
        ("sub.cc.u32 %r4, %r0, %r2; subc.u32 %r5, %r1, %r3;", operator.sub),
        (
            "mad.lo.cc.u32 %r4, %r0, %r1, %r2; madc.hi.u32 %r5, %r0, %r1, %r3;",
            lambda a, b: a % 2**32 * (a >> 32) + b,
        ),
        (
            "add.cc.u32 %r4, %r0, %r2; addc.cc.u32 %r4, %r1, %r3; addc.u32 %r5, 0, 0;",
            lambda a, b: a + b >> 32,
        ),
    ],
)
def test_carry_chains(run, chain, function):
    pairs = list(itertools.product(edges("u64"), repeat=2))
    y = np.empty(len(pairs), np.uint64)
    body = f"""mad.wide.u32 %d0, %i, 16, %x; ld.global.v2.u64 {{%d1, %d2}}, [%d0];
        mov.b64 {{%r0, %r1}}, %d1; mov.b64 {{%r2, %r3}}, %d2; {chain}
        mov.b64 %d3, {{%r4, %r5}}; mad.wide.u32 %d0, %i, 8, %y; st.global.u64 [%d0], %d3;"""
    run(body, threads=len(pairs), x=np.array(pairs, np.uint64), y=y)
    assert y.tolist() == [function(*pair) % 2**64 for pair in pairs]
