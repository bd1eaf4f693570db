from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from opgen.core.dtypes import DType
from opgen.runtime.tiling.workspace import CACHE_LINE, Workspace

lives = st.builds(lambda at, length: range(at, at + length), st.integers(0, 6), st.integers(1, 4))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 500), lives), max_size=12))
def test_what_is_alive_at_once_never_overlaps(wanted):
    workspace, placed = Workspace(cell=0), []
    for count, steps in wanted:
        offset = workspace.reserve(count, DType.f32, steps)
        assert offset % CACHE_LINE == 0
        assert offset + 4 * count <= workspace.size
        placed.append((set(range(offset, offset + 4 * count)), set(steps)))
    for (a, during_a), (b, during_b) in combinations(placed, 2):
        assert not (a & b and during_a & during_b)


def test_a_chain_of_temporaries_takes_the_room_of_two():
    workspace = Workspace(cell=0)
    offsets = [workspace.reserve(1024, DType.u8, range(at, at + 2)) for at in range(5)]
    assert (offsets, workspace.size) == ([0, 1024, 0, 1024, 0], 2048)


def test_a_kernels_own_scratch_avoids_every_temporary_and_is_given_back():
    workspace = Workspace(cell=0)
    workspace.reserve(64, DType.u8, range(3, 4))
    for _ in range(2):
        with workspace.scratch():
            assert workspace.reserve(64, DType.u8) == 64
