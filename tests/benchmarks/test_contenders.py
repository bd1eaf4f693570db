"""The peers' formulas agree with the reference, and the check tells a wrong result."""

import numpy as np
import pytest
from benchmarks import timing
from benchmarks.case import Case
from benchmarks.checking import fault, samples
from benchmarks.contenders import PEERS
from benchmarks.contenders.numpy import arrays
from benchmarks.draw import draw_case
from benchmarks.results import Note
from benchmarks.workloads import WORKLOADS


def expected(case):
    prepared = timing.prepare(case, [], "cpu")
    assert not isinstance(prepared, Note), prepared
    return prepared[0]


@pytest.mark.parametrize("name", ["numpy", "torch", "numexpr", "onnxruntime"])
def test_a_peer_computes_each_workload(name):
    """JAX and torch.compile would take minutes. The command checks them at every run."""
    pytest.importorskip(name)
    computed = 0
    for workload in WORKLOADS.values():
        case = draw_case(workload, "tiny", "forward", 0)
        found = timing.set_up(PEERS[name], case)
        if isinstance(found, Note):
            assert found.status == "absent", (str(case), found)
            continue
        computed += 1
        assert fault(case, found, expected(case)) is None, str(case)
        if name != "numexpr" and case.dtype == "f32":  # Or it would be slower than it has to be.
            assert [y.dtype for y in found] == [y.dtype for y in expected(case)], str(case)
    assert computed >= 50


def test_a_wrong_result_is_found():
    case = Case.parse("tanh:R=300,C=301")
    right, y = expected(case), np.tanh(*arrays(case))
    assert fault(case, samples(y), right) is None
    assert "differs" in fault(case, samples(y * 1.001), right)
    assert "shapes" in fault(case, samples(y.T), right)
    assert "shapes" in fault(case, samples((y, y)), right)
    y[-1, -1] = np.nan
    assert "differs in" in fault(case, samples(y), right)


@pytest.mark.parametrize(("share", "scale", "right"), [(0.1, 0.9, 1), (0, 0.9, 0), (0.1, 1, 0)])
def test_dropout_must_zero_its_share_and_scale_the_rest(share, scale, right):
    case = Case.parse("dropout:R=100,C=100")
    (x,) = arrays(case)
    y = np.where(np.random.default_rng(1).random(x.shape) < share, 0, x / scale)
    assert (fault(case, samples(y), expected(case)) is None) == right
