"""Ops on a cluster of two processes on loopback."""

import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.special
from distributed import Client, LocalCluster

import opgen
from opgen import ops
from opgen.integrations.dask.task import Portable
from opgen.runtime.kernels import IR_FILE, Package


def test_standard_own_and_fused_ops_run_on_both_workers(own, tmp_path):
    x = np.random.default_rng(0).normal(size=(64, 6))
    chunked = da.from_array(x, (8, 3))
    gated = opgen.fuse(lambda x, gate: ops.tanh(gate) * x)
    with (
        dask.config.set({"temporary-directory": str(tmp_path)}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        results = ops.softmax(chunked), *own.moments(chunked), gated(chunked, x[0])
        expected = (
            scipy.special.softmax(x, -1),
            x - x.mean(-1, keepdims=True),
            x.argmax(-1),
            np.tanh(x[0]) * x,
        )
        workers = list(client.scheduler_info()["workers"])
        assert len(workers) == 2
        for worker in (None, *workers):
            found = client.compute(results, workers=worker, sync=True)
            for result, right in zip(found, expected, strict=True):
                np.testing.assert_allclose(result, right, rtol=1e-12, atol=1e-12, strict=True)

        assert client.submit(lambda x: ops.softmax(x).name, chunked).result() == results[0].name
        with pytest.raises(IndexError, match="lookup"):
            own.lookup(x, da.from_array(np.array([0, 64]), 1)).compute()


def test_a_worker_with_another_build_or_none_says_so(own, monkeypatch):
    operator = own.MomentsOp.operator
    package = operator.package
    sent = pickle.dumps(Portable(operator))
    assert pickle.loads(sent).operator is operator

    monkeypatch.setattr(operator, "package", Package(package.name, package.folder, {IR_FILE: b""}))
    with pytest.raises(RuntimeError, match="built from another spec than the client's"):
        _ = pickle.loads(sent).operator

    operator.package.name = "not_installed._moments"
    received = pickle.loads(pickle.dumps(Portable(operator)))
    with pytest.raises(ModuleNotFoundError, match="Each Dask worker must be able to import"):
        _ = received.operator
