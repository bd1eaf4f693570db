"""The kernels move few more bytes than they must, and the count shows those that do."""

import pytest
from benchmarks.case import Case
from benchmarks.traffic import traffic_of


def ratios(label):
    traffic = traffic_of(Case.parse(label))
    return [n / traffic.fewest for n in (traffic.by_warps, traffic.by_blocks, traffic.by_launches)]


def test_each_count_takes_a_sector_as_often_as_it_says():
    """Each of 64 rows is a warp's, 8 to a block, and reads a second operand of 1,024 bytes."""
    traffic = traffic_of(Case.parse("add:R=64,C=256,other=row"))
    streamed = 2 * 64 * 1024
    assert traffic.fewest == traffic.by_launches == streamed + 1024
    assert traffic.by_blocks == streamed + 8 * 1024
    assert traffic.by_warps == streamed + 64 * 1024


@pytest.mark.parametrize(
    "label",
    [
        "matrix_transpose:B=1,R=128,C=192",
        "matrix_transpose:bf16:B=1,R=128,C=192",
        "less:R=64,C=256,other=same",
        "complex:R=64,C=256",
        "sum:R=4096,C=4,axis=-1",
        "pad:R=64,C=256,axis=0",
        "softmax:R=64,C=1024,axis=-1",
    ],
)
def test_no_sector_is_asked_for_twice(label):
    assert ratios(label) == [1, 1, 1]


def test_reads_with_a_short_stride_go_to_neighbouring_threads():
    """Each of the three steps of a row touches all of its sectors."""
    assert ratios("sum:R=4096,C=3,axis=-1") == [(3 * 3 + 1) / (3 + 1), 1, 1]


def test_a_split_softmax_reads_its_input_three_times_and_little_else():
    assert ratios("softmax:R=384,C=128,axis=0") == pytest.approx([2.15, 2.15, 2.1], abs=0.1)
