"""The kernels of random specs agree with the interpreter. `docs/testing.md` has the long run."""

import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, assume, given, note, seed, settings
from hypothesis import strategies as st

from opgen.check import check_text

from .calls import Caller
from .choices import Chooser
from .harness import built, compare, compare_gradient
from .specs import Writer

SPECS = int(os.environ.get("OPGEN_FUZZ_SPECS", "50"))
SEED = int(os.environ.get("OPGEN_FUZZ_SEED", "0"))

THEMES = {
    "anything": (0.35, ["pointwise", "rows", "columns", "empty"]),
    "positions": (0.15, ["IndexError"]),
    "contractions": (0.25, ["blocked", "several blocks", "split", "strips"]),
    "tangles": (0.1, ["rows", "columns"]),
    "gradients": (0.15, ["rows", "columns"]),
}
"""Each one's share of the specs, and what its calls must reach on both targets."""


@st.composite
def examples(draw, theme):
    ticket, choose = draw(st.binary(min_size=8, max_size=8)), Chooser(draw)
    text = Writer(draw, theme).spec()
    tiling = {"miniature": choose.one_in(2), "vector_bytes": choose.pick([64, 64, 32, 16])}
    note(f"{text}{tiling}")
    (op,) = check_text(text)
    calls = Caller(draw, op, int.from_bytes(ticket)).family()
    unwanted = [x.name for x in op.signature.inputs if theme == "gradients" and choose.one_in(4)]

    def run(folder):
        with built(op, folder, **tiling) as package:
            if theme == "gradients":
                return compare_gradient(op, package, calls, unwanted)
            return compare(op, package, calls)

    assume(calls and (theme != "gradients" or op.signature.has_gradient))
    return ticket, run


@pytest.mark.parametrize("theme", THEMES)
def test_kernels_agree_with_the_interpreter(theme, tmp_path):
    share, wanted = THEMES[theme]
    seen, tickets = Counter(), set()

    @seed(SEED)
    @settings(
        max_examples=round(share * SPECS),
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(examples(theme))
    def agree(example):
        ticket, run = example
        # Hypothesis follows each new example with several variations, which keep its ticket. They
        # are not worth compiling, until there is a failure to shrink.
        assume(ticket not in tickets or seen["started"] > seen["specs"])
        tickets.add(ticket)
        seen["started"] += 1
        seen.update(run(tmp_path), specs=1)

    agree()
    print(*(f"{count:8} {what}" for what, count in sorted(seen.items())), sep="\n")
    missed = {f"{target}: {each}" for target in ("cpu", "cuda") for each in wanted} - set(seen)
    assert not missed, "the sizes in calls.py or the thresholds in harness.py no longer reach these"
