"""Each kind of fault is planted and named, and its correct twin passes."""

import numpy as np
import pytest

from opgen.testing.emulator import Emulator, FaultKind, KernelFault, PtxError

SHARED = """.shared .align 4 .b8 s[256]; .local .align 4 .b8 l[8];
    mov.u32 %r6, s; mad.lo.u32 %r7, %t, 4, %r6;
    xor.b32 %r5, %t, 1; mad.lo.u32 %r5, %r5, 4, %r6;
    xor.b32 %r4, %t, 32; mad.lo.u32 %r4, %r4, 4, %r6;
    setp.eq.u32 %p0, %i, 69; setp.lt.u32 %p1, %t, 16;
"""
"""%r7 is the thread's shared word, %r5 its neighbour's, and %r4 one in the other warp."""
FINISH = "\nst.global.u32 [%yi], %i;"
PUT = "st.shared.u32 [%r7], %t;"
K = FaultKind

# The body with a hole, what is wrong there, what is right there, and the report.
PLANTED = {
    "past an input": ("ld.global.u32 %r0, [%xi+?];", "4", "0", K.OUT_OF_BOUNDS, "x", 1, 63),
    "before an input": ("ld.global.u32 %r0, [%xi+?];", "-4", "0", K.OUT_OF_BOUNDS, "x", 0, 0),
    "past shared": ("st.shared.u32 [%r7+?], 0;", "4", "0", K.OUT_OF_BOUNDS, "s", 0, 63),
    "past local": ("st.local.u32 [l+?], 0;", "8", "4", K.OUT_OF_BOUNDS, "l", 0, 0),
    "past a parameter": ("ld.param.u32 %r0, [x+?];", "8", "4", K.OUT_OF_BOUNDS, "x", 0, 0),
    "wrong space": ("st.?.u32 [%r7], 0;", "local", "shared", K.OUT_OF_BOUNDS, None, 0, 0),
    "odd vector": ("@%p0 ld.v2.u32 {%r0, %r1}, [%xi+?];", "0", "4", K.MISALIGNED, "x", 1, 5),
    "odd shared": ("@%p0 st.shared.u32 [%r7+?], 0;", "2", "4", K.MISALIGNED, "s", 1, 5),
    "wider than declared": ("st.local.? [l], 0;", "u64", "u32", K.MISALIGNED, "l", 0, 0),
    "odd parameter": ("ld.param.u16 %h0, [x+?];", "1", "2", K.MISALIGNED, "x", 0, 0),
    "store to an input": ("@%p0 st.u32 [?], 0;", "%xi", "%wi", K.READ_ONLY, "x", 1, 5),
    "skipped output": ("@%p0 ?;", "ret", "mov.u32 %r0, 0", K.NEVER_WRITTEN, "y", None, None),
    "output again": ("@%p0 st.u8 [?+1], 0;", "%yi", "%wi", K.WRITTEN_TWICE, "y", 1, 5),
    "one output for all": ("st.u32 [?], 0;", "%y", "%wi", K.WRITTEN_TWICE, "y", 0, 0),
    "unwritten output": ("ld.u32 %r0, [?];", "%yi", "%xi", K.UNWRITTEN_READ, "y", 0, 0),
    "half-written workspace": (
        "st.? [%wi], 0; ld.u32 %r0, [%wi];", "u16", "u32", K.UNWRITTEN_READ, "w", 0, 0,
    ),
    "unwritten shared": (
        f"? {PUT} bar.sync 0; ld.shared.u32 %r0, [%r5];", "@!%p0", "", K.UNWRITTEN_READ, "s", 1, 4,
    ),
    "unwritten local": (
        "? st.local.u32 [l], 0; ld.local.u32 %r0, [l];", "@!%p0", "", K.UNWRITTEN_READ, "l", 1, 5,
    ),
    "atomic on unwritten": ("red.add.u32 [?], 1;", "%w", "%f", K.UNWRITTEN_READ, "w", 0, 0),
    "shared read too soon": (
        f"{PUT} ? ld.shared.u32 %r0, [%r4];", "", "bar.sync 0;", K.SHARED_RACE, "s", 0, 0,
    ),
    "shared reused too soon": (
        f"{PUT} bar.sync 0; ld.shared.u32 %r0, [%r4]; ld.shared.u32 %r0, [%r7]; ? {PUT}",
        "", "bar.sync 0;", K.SHARED_RACE, "s", 0, 0,
    ),
    "broadcast reused too soon": (
        f"{PUT} bar.sync 0; ld.shared.u32 %r0, [s+252]; ? {PUT}",
        "", "bar.sync 0;", K.SHARED_RACE, "s", 0, 63,
    ),
    "one shared word for all": ("st.shared.u32 [?], %t;", "s", "%r7", K.SHARED_RACE, "s", 0, 0),
    "warp barrier across warps": (
        f"{PUT} bar.warp.sync -1; ld.shared.u32 %r0, [?];", "%r4", "%r5", K.SHARED_RACE, "s", 0, 0,
    ),
    "workspace across blocks": (
        "st.u32 [%wi], 0; bar.sync 0; @%p0 ld.u32 %r0, [%wi+?];",
        "-24", "-20", K.GLOBAL_RACE, "w", 1, 5,
    ),
    "workspace across threads": (
        "st.u32 [%wi], 0; @%p0 st.u32 [%wi+?], 1;", "4", "0", K.GLOBAL_RACE, "w", 1, 5,
    ),
    "load beside atomics": (
        "red.max.u32 [%f], 0; @%p0 ?;", "ld.u32 %r0, [%f]", "atom.or.b32 %r0, [%f], 0",
        K.GLOBAL_RACE, "f", 1, 5,
    ),
    "stale cache": (
        "st.u32 [%wi], 0; ld.global?.u32 %r0, [%wi];", ".nc", "", K.GLOBAL_RACE, "w", 0, 0,
    ),
    "barrier skipped": (
        "setp.eq.u32 %p2, ?, 1; @!%p2 bar.sync 0;", "%t", "%b", K.DIVERGENT_BARRIER, None, 0, 0,
    ),
    "two barriers": (
        "setp.eq.u32 %p2, ?, 0; @%p2 bar.sync 0; @!%p2 bar.sync 0;",
        "%t", "%b", K.DIVERGENT_BARRIER, None, 0, 0,
    ),
    "shuffle skipped": (
        "@%p1 shfl.sync.bfly.b32 %r0, %t, 1, 31, ?;",
        "-1", "65535", K.DIVERGENT_SHUFFLE, None, 0, 0,
    ),
    "shuffle from outside": (
        "@%p1 shfl.sync.down.b32 %r0, %t, 1, ?, 65535;",
        "31", "15", K.DIVERGENT_SHUFFLE, None, 0, 15,
    ),
    "not in its own mask": (
        "@%p1 vote.sync.any.pred %p2, %p0, ?;", "255", "65535", K.DIVERGENT_SHUFFLE, None, 0, 0,
    ),
    "endless loop": (
        "mov.u32 %r0, 8; L: sub.u32 %r0, %r0, ?; setp.ne.and.u32 %p2, %r0, 0, %p0; @%p2 bra L;",
        "3", "2", K.RUNAWAY, None, 1, 5,
    ),
    "trap": ("setp.eq.u32 %p2, %i, ?; @%p2 trap;", "69", "128", K.TRAP, None, 1, 5),
}  # fmt: skip


def words(count=128):
    return np.zeros(count, np.uint32)


@pytest.mark.parametrize("name", PLANTED)
def test_planted_fault(run, name):
    body, wrong, right, *report = PLANTED[name]

    def attempt(filling):
        y = words()
        text = SHARED + body.replace("?", filling) + FINISH
        run(text, 2, emulator=Emulator(step_limit=5000), x=words(), y=y, w=words(), f=words(1))
        return y

    with pytest.raises(KernelFault) as caught:
        attempt(wrong)
    fault = caught.value
    assert [fault.kind, fault.buffer, fault.block, fault.thread] == report
    assert fault.kernel == "k"
    assert attempt(right).tolist() == list(range(128))


def test_report_quotes_the_line(run, module):
    body = "ld.global.u32 %r0, [%xi+4];"
    with pytest.raises(KernelFault) as caught:
        run(body, x=words(64))
    assert module(body, ["x"]).split("\n")[caught.value.line - 1].strip() == body
    assert str(caught.value) == (
        "out of bounds in kernel k, block 0, thread 63: 4-byte read at byte 256 of x, "
        f"which spans 256 bytes\n  PTX line {caught.value.line}: {body}"
    )


@pytest.mark.parametrize(
    ("meeting", "kind"),
    [
        ("bar.sync 0;", K.DIVERGENT_BARRIER),
        ("shfl.sync.idx.b32 %r0, %t, 0, 31, -1;", K.DIVERGENT_SHUFFLE),
    ],
)
def test_exited_threads_are_missed(run, meeting, kind):
    with pytest.raises(KernelFault) as caught:
        run(f"setp.ge.u32 %p0, %i, 100; @%p0 ret; {meeting}", 2)
    assert (caught.value.kind, caught.value.block) == (kind, 1)
    run(f"setp.ge.u32 %p0, %i, 64; @%p0 ret; {meeting}", 2)


def test_only_a_new_launch_orders_distant_blocks(run):
    write = "setp.eq.u32 %p0, %i, 0; @%p0 st.u32 [%w], 7;"
    read = "setp.eq.u32 %p0, %i, 40000; @%p0 ld.u32 %r0, [%w]; @%p0 st.u32 [%y], %r0;"
    y = words(1)
    with pytest.raises(KernelFault, match="unordered with the write by block 0, thread 0"):
        run(write + "bar.sync 0;" + read, 200, 256, w=words(1), y=y)
    run([write, read], 200, 256, w=words(1), y=y)
    assert y == 7


def test_an_output_is_written_once_over_all_launches(run):
    with pytest.raises(KernelFault) as caught:
        run([FINISH, FINISH], y=words(64))
    assert caught.value.kind is K.WRITTEN_TWICE


def test_a_set_fault_word_excuses_unwritten_outputs(run):
    fault = np.zeros(1, np.uint64)
    run("cvt.u64.u32 %d0, %i; red.global.max.u64 [%f], %d0;", 3, f=fault, y=words())
    assert fault == 191


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ({"blocks": 0}, {"blocks": 1}),
        ({"blocks": 2**31}, {"blocks": 2}),
        ({"threads": 0}, {"threads": 1}),
        ({"threads": 1025}, {"threads": 1024}),
        ({"directives": ".maxntid 63, 1, 1"}, {"directives": ".maxntid 65, 1, 1"}),
        ({"directives": ".reqntid 65"}, {"directives": ".reqntid 64"}),
        ({"header": ".shared .b8 s[49153];"}, {"header": ".shared .b8 s[49152];"}),
        ({f"x{n}": words() for n in range(4096)}, {f"x{n}": words() for n in range(4095)}),
    ],
)
def test_launch_limits(run, wrong, right):
    body = "mov.u32 %r0, s;" if "header" in wrong else ""
    with pytest.raises(KernelFault) as caught:
        run(body, **wrong)
    assert caught.value.kind is K.LAUNCH_LIMIT
    run(body, **right)


def test_arguments_match_the_parameters(module):
    emulator = Emulator()
    kernel = emulator.load(module("", ["x"]), "k")
    with emulator.guard([]):
        emulator.launch(kernel, 1, 1, bytes(8), 0)
        with pytest.raises(KernelFault, match="16 bytes of arguments for 8"):
            emulator.launch(kernel, 1, 1, bytes(16), 0)
    with pytest.raises(RuntimeError, match="guard"):
        emulator.launch(kernel, 1, 1, bytes(8), 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("frob.u32 %r0, %r1;", "unknown instruction"),
        ("add.u32.loud %r0, %r1, %r2;", "unknown modifier .loud"),
        ("fma.f32 %r0, %r1, %r2, %r3;", "expected one of the modifiers .rn"),
        ("add.u32 %r0, %r1;", "expected 3 operands"),
        ("add.u64 %d0, %d1, %r0;", "%r0 is .b32, not .u64"),
        ("mov.u32 %r0, %clock;", "unknown register %clock"),
        ("bra nowhere;", "unknown label"),
        ("call absent;", "no body"),
        (".frob 1;", "unknown directive"),
        ("add.u32 %r0 %r1;", "expected , or ;"),
    ],
)
def test_unknown_ptx_is_refused_even_where_it_cannot_run(module, line, message):
    with pytest.raises(PtxError, match=rf"PTX line \d+: .*{message}"):
        Emulator().load(module(f"ret; {line}"), "k")


def test_unknown_entry(module):
    with pytest.raises(PtxError, match="no entry other; it has: k"):
        Emulator().load(module(""), "other")
