from pathlib import Path

import pytest
import torch


@pytest.fixture(scope="session")
def own(build_package):
    return build_package(Path(__file__).with_name("own.opspec"), "torch_ops")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
