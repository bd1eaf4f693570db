"""Control flow, scopes, calls, state spaces, warps and atomics; and the static check."""

import numpy as np
import pytest

from opgen.testing.emulator import fusable_multiplies, parse


@pytest.fixture
def result(run):
    def result(body, blocks=1, threads=64, **options):
        """What each thread leaves in %r0."""
        y = np.zeros(blocks * threads, np.int32)
        run(body + "st.global.u32 [%yi], %r0;", blocks, threads, y=y, **options)
        return y.tolist()

    return result


def test_threads_loop_and_branch_apart(result):
    def collatz(n):
        return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    body = """add.u32 %r1, %i, 1; mov.u32 %r0, 0;
        top: setp.eq.u32 %p0, %r1, 1; @%p0 bra done;
        add.u32 %r0, %r0, 1; and.b32 %r2, %r1, 1; setp.eq.u32 %p1|%p2, %r2, 1;
        @%p1 mad.lo.u32 %r1, %r1, 3, 1; @%p2 shr.u32 %r1, %r1, 1; bra top;
        done:"""
    assert result(body, 3, 50) == [collatz(n + 1) for n in range(150)]


def test_a_barrier_waits_for_threads_that_are_later_in_the_text(result):
    body = """.shared .u32 s; setp.eq.u32 %p0, %t, %b; @%p0 bra late;
        meet: bar.sync 0; ld.shared.u32 %r0, [s]; bra done;
        late: st.shared.u32 [s], %i; bra meet;
        done:"""
    assert result(body, 3) == [65 * block for block in range(3) for _ in range(64)]


def test_scopes_shadow_registers_and_labels(result):
    inner = "{ .reg .b32 %r1; mov.u32 %r1, 5; bra on; trap; on: add.u32 %r0, %r0, %r1; }"
    body = f"mov.u32 %r0, 0; mov.u32 %r1, %t; {inner} {inner} add.u32 %r0, %r0, %r1;"
    assert result(body) == list(range(10, 74))


def test_calls(result):
    header = """.func (.param .b32 r) clamp(.param .b32 a) { .reg .b32 %r0; .reg .pred %p0;
        ld.param.b32 %r0, [a]; st.param.b32 [r], %r0; setp.lt.s32 %p0, %r0, 20; @%p0 ret;
        st.param.b32 [r], 20; ret; }"""
    call = """{ .param .b32 p; .param .b32 q; st.param.b32 [p], %t; call.uni (q), clamp, (p);
        ld.param.b32 %r1, [q]; add.u32 %r0, %r0, %r1; }"""
    expected = [1 + 2 * min(t, 20) for t in range(64)]
    assert result("mov.u32 %r0, 1;" + 2 * call, header=header) == expected


def test_generic_addresses_reach_every_space(result):
    header = ".global .s8 g[2] = {0, -3}; .const .s8 c[] = {7}; .shared .s8 s[1];"
    body = """.local .s8 l; st.local.u8 [l], %t; setp.eq.u32 %p0, %t, 0;
        @%p0 st.shared.u8 [s], 9; bar.sync 0;
        cvta.local.u64 %d0, l; @%p0 cvta.shared.u64 %d0, s;
        setp.eq.u32 %p0, %t, 1; @%p0 cvta.const.u64 %d0, c;
        setp.eq.u32 %p0, %t, 2; @%p0 cvta.global.u64 %d0, g; @%p0 add.u64 %d0, %d0, 1;
        ld.s8 %r0, [%d0];"""
    assert result(body, threads=5, header=header) == [9, 7, -3, 3, 4]


@pytest.mark.parametrize(
    ("shuffle", "origin"),
    [
        ("bfly.b32 %r0, %i, 5, 31", lambda i: i ^ 5),
        ("down.b32 %r0, %i, 3, 31", lambda i: i + 3 if i % 32 < 29 else i),
        ("up.b32 %r0, %i, 3, 0", lambda i: i - 3 if i % 32 >= 3 else i),
        ("idx.b32 %r0, %i, 2, 0x181f", lambda i: i // 8 * 8 + 2),
        ("down.b32 %r0|%p0, %i, 2, 0x181f", lambda i: i + 2 if i % 8 < 6 else i),
    ],
)
def test_shuffles(result, shuffle, origin):
    assert result(f"shfl.sync.{shuffle}, -1;", 2) == [origin(i) for i in range(128)]


@pytest.mark.parametrize(
    ("body", "per_warp"),
    [
        ("vote.sync.ballot.b32 %r0, %p0, -1;", [-1, 7, 0]),
        ("vote.sync.all.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1;", [1, 0, 0]),
        ("vote.sync.any.pred %p1, !%p0, -1; selp.u32 %r0, 1, 0, %p1;", [0, 1, 1]),
        ("vote.sync.uni.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1;", [1, 0, 1]),
        ("redux.sync.max.s32 %r0, %t, -1;", [31, 63, 69]),
        ("activemask.b32 %r0;", [-1, -1, 63]),
        ("bar.red.popc.u32 %r0, 0, %p0;", [35, 35, 35]),
    ],
)
def test_votes_with_a_short_last_warp(result, body, per_warp):
    expected = [per_warp[t // 32] for t in range(70)]
    assert result("setp.lt.u32 %p0, %t, 35;" + body, 2, 70) == 2 * expected


@pytest.mark.parametrize(
    ("atomic", "seen", "left"),
    [
        ("add.u32 %r0, [%f], 2", [0, 2, 4, 6], [8, 0, 0, 0]),
        ("add.u32 %r0, [%fi], %t", [0, 0, 0, 0], [0, 1, 2, 3]),
        ("exch.b32 %r0, [%f], %t", [0, 0, 1, 2], [3, 0, 0, 0]),
        ("cas.b32 %r0, [%f], 0, %t", [0, 0, 1, 1], [1, 0, 0, 0]),
        ("inc.u32 %r0, [%f], 2", [0, 1, 2, 0], [1, 0, 0, 0]),
    ],
)
def test_atomics_take_turns(result, atomic, seen, left):
    cells = np.zeros(4, np.uint32)
    assert result(f"atom.global.{atomic};", threads=4, f=cells) == seen
    assert cells.tolist() == left


@pytest.mark.parametrize(
    ("body", "count"),
    [
        ("mul.f32 %r0, %r1, %r2; sub.f32 %r3, %r0, %r4;", 1),
        ("mul.f64 %d0, %d1, %d2; neg.f64 %d3, %d0; add.f64 %d4, %d5, %d3;", 1),
        ("mul.rn.f32 %r0, %r1, %r2; sub.f32 %r3, %r0, %r4;", 0),
        ("mul.f32 %r0, %r1, %r2; sub.rn.f32 %r3, %r0, %r4;", 0),
        ("mul.f32 %r0, %r1, %r2; add.f32 %r3, %r1, %r4;", 0),
        ("mul.lo.u32 %r0, %r1, %r2; add.u32 %r3, %r0, %r4;", 0),
    ],
)
def test_fusable_multiplies(module, body, count):
    assert len(fusable_multiplies(parse(module(body)).functions["k"])) == count
