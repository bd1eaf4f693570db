"""Spares the garbage collector the millions of objects that compiling kernels leaves alive."""

import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def freeze_survivors():
    yield
    gc.collect()
    gc.freeze()
