"""Names the machine's software and its GPU, and fails unless a kernel compiles and runs there."""

import argparse
import platform
from importlib.metadata import version

import numpy as np
import torch

import opgen
from opgen.runtime.cuda import driver

_PACKAGES = ("numpy", "numba", "numba-cuda", "cuda-bindings", "torch")


def main() -> None:
    parser = argparse.ArgumentParser("python -m gpu.machine", description=__doc__)
    parser.add_argument("--rehearse", action="store_true")
    rehearse = parser.parse_args().rehearse
    versions = (f"{name} {version(name)}" for name in _PACKAGES)
    print(f"Python {platform.python_version()}", *versions, sep=", ")

    x = torch.arange(1001.0)
    if rehearse:
        with opgen.emulate_cuda():
            y = opgen.ops.add(x, x)
    else:
        try:
            driver.open_device(0)
        except opgen.DeviceError as error:
            parser.exit(1, f"{error}\nWith no GPU, try `python -m gpu --rehearse`.\n")
        print(torch.cuda.get_device_name(0))
        y = opgen.ops.add(x.cuda(), x.cuda()).cpu()
    np.testing.assert_array_equal(y, 2 * x)


if __name__ == "__main__":
    main()
