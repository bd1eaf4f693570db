"""A build that is killed, runs out of room or meets another loses nothing and hides nothing."""

import importlib
import itertools
import os
import shutil
import signal
import sys
from functools import partial

import pytest

from opgen.check import check_text
from opgen.cli import output
from opgen.emit.package import MARK, render
from opgen.runtime.package import INTERFACE

OWN = {"notes.txt": "mine", "_gone/notes.txt": "mine too"}


@pytest.fixture(scope="module")
def builds():
    """Before and after an edit that changes one op's kernels, removes an op and adds one."""
    spec = "op kept(x: f32[N]) -> (y: f32[N]) {{ y = {} }} op {}(x: i64[]) -> (y: i64[]) {{y = x}}"
    versions = (("x + 1", "gone"), ("x - sum(x, N)", "new"))
    return [render(check_text(spec.format(*each))) for each in versions]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


@pytest.fixture
def out(tmp_path, builds):
    return start(tmp_path / "project" / "faulted_ops", builds[0])


def start(out, files):
    shutil.rmtree(out.parent, ignore_errors=True)
    output.update(out, files, MARK)
    for name, text in OWN.items():
        (out / name).write_text(text)
    return out


def load(out, name="kept"):
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(out.parent))
    return getattr(importlib.import_module(out.name), name).__name__


def test_a_build_that_is_killed_at_any_step_is_refused_on_import_and_mended(out, builds, faults):
    old, new = (files | OWN for files in builds)

    def build(step):
        faults.die_at(step)
        output.update(out, builds[1], MARK)

    importlib.import_module("opgen.runtime.op")  # once, and not in each child
    refused = 0
    for step in itertools.count():
        start(out, builds[0])
        if (outcome := faults.Child(partial(build, step)).outcome()) is None:
            break
        assert outcome is signal.SIGKILL
        left = contents(out)
        assert all(text in (old.get(name), new.get(name)) for name, text in left.items())
        assert left.keys() >= old.keys() & new.keys()
        if left not in (old, new):
            # A second death, as the next build begins, must not clear the first one's mark.
            faults.Child(partial(build, 3)).outcome()
            if contents(out) != new:
                assert "has not finished: run `opgen build`" in str(
                    faults.Child(partial(load, out)).outcome()
                )
                refused += 1
        output.update(out, builds[1], MARK)
        assert (contents(out), list(out.parent.iterdir())) == (new, [out])
    assert step > refused > len(builds[1])
    assert faults.Child(partial(load, out)).outcome() == "kept"


@pytest.mark.parametrize("fatal", [False, True])
@pytest.mark.parametrize("room", [0, 1000])
def test_a_write_that_stops_halfway_changes_nothing(out, builds, faults, room, fatal):
    def build():
        faults.fill_disk(room, fatal=fatal)
        output.update(out, builds[1], MARK)

    outcome = faults.Child(build).outcome()
    if fatal:
        assert outcome is signal.SIGXFSZ
    else:
        assert outcome.filename.startswith(str(out / "_"))
        assert list(out.parent.iterdir()) == [out]
    assert contents(out) == builds[0] | OWN
    assert faults.Child(partial(load, out)).outcome() == "kept"


def test_builds_at_once_take_turns(out, builds, faults):
    gate, opener = os.pipe()

    def build(turn):
        os.read(gate, 1)
        for each in range(turn, turn + 10):
            output.update(out, builds[each % 2], MARK)

    children = [faults.Child(partial(build, turn)) for turn in range(4)]
    os.write(opener, bytes(4))
    assert [child.outcome() for child in children] == [None] * 4
    assert contents(out) in [files | OWN for files in builds]
    assert list(out.parent.iterdir()) == [out]


def test_a_package_in_a_read_only_folder_can_be_built(out, builds, faults):
    def build():
        faults.obey_permissions()
        output.update(out, builds[1], MARK)

    out.parent.chmod(0o555)
    outcome = faults.Child(build).outcome()
    out.parent.chmod(0o755)
    assert (outcome, contents(out)) == (None, builds[1] | OWN)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("__init__.py", f" {INTERFACE},", f" {INTERFACE - 1},", "by an older version of opgen"),
        ("__init__.py", f" {INTERFACE},", f" {INTERFACE + 1},", "by a newer version of opgen"),
        ("_kept/host.py", "import Call", "import Call, Unheard", "another version of opgen"),
        ("_kept/host.py", "tiling.tiler", "tiling.moved", "another version of opgen"),
        ("_kept/host.py", "= Signature(", "= Signature(*[0] * 9,", "another version of opgen"),
        ("_kept/host.py", "cost=", "unheard=", "another version of opgen"),
        ("_kept/cpu.py", "kernel.language", "kernel.moved", "another version of opgen"),
    ],
)
def test_a_package_from_another_version_says_so(out, faults, file, old, new, message):
    text = (out / file).read_text()
    assert old in text
    (out / file).write_text(text.replace(old, new, 1))

    def call():
        load(out)
        return sys.modules[out.name].kept([1.0])

    error = faults.Child(call).outcome()
    assert isinstance(error, ImportError)
    assert message in str(error)
    assert str(error).endswith("run `opgen build` again")
