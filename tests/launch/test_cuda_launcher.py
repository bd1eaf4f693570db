"""What the launcher hands to a driver."""

import sys

import numpy as np
import pytest

from opgen.core.errors import DeviceError
from opgen.runtime.cuda import launcher


class Recorder:
    def __init__(self):
        self.loads, self.launches = [], []

    def load(self, ptx, name):
        self.loads.append((ptx, name))
        return name

    def launch(self, *arguments):
        self.launches.append(arguments)


@pytest.fixture(autouse=True)
def compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("OPGEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(launcher, "_compile", lambda kernel, key: f"{kernel()} {key}".encode())


def words(*values):
    return np.array(values, np.int64).tobytes()


def test_each_launch_gets_the_cells_and_then_its_own_words(probe):
    driver = Recorder()
    tiling = probe.tiling(
        probe.launch("first", 5, [1, -2], threads=128), probe.launch("second", 1, [3], threads=32)
    )
    launcher.load("probe", tiling, driver)([0x7F00_0000_0000, True, -4], 99)
    cells = words(0x7F00_0000_0000, 0, 0, 1, 0, 0, -4, 0, 0)
    assert driver.launches == [
        ("first", 5, 128, cells + words(1, -2), 99),
        ("second", 1, 32, cells + words(3), 99),
    ]


@pytest.mark.parametrize(
    "value", [0.1, -0.0, 1e300, -1e39, 3.4028235e38, np.nan, np.float64(2.5), 0.1 - 1e300j]
)
def test_a_number_is_held_in_both_precisions(probe, value):
    driver = Recorder()
    launcher.load("probe", probe.tiling(probe.launch("first")), driver)([value], 0)
    with np.errstate(over="ignore"):
        expected = np.complex128(value).tobytes() + np.complex64(value).tobytes()
    assert driver.launches[0][3] == expected


def test_a_kernel_is_loaded_once_for_each_driver_and_key(probe):
    drivers = Recorder(), Recorder()
    for driver in drivers * 2:
        for blocks, key in [(1, "a"), (2, "a"), (1, "b")]:
            launcher.load("probe", probe.tiling(probe.launch("first", blocks, key=key)), driver)
    for driver in drivers:
        assert driver.loads == [("ptx of first a", "first"), ("ptx of first b", "first")]


def test_compiling_without_the_extra_says_what_to_install(probe, monkeypatch):
    monkeypatch.setattr("opgen.runtime.kernels._named", {})
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.raises(DeviceError, match=r"pip install 'opgen\[cuda\]'"):
        launcher.ptx_of("probe", probe.launch("first"))
