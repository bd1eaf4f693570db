"""Whatever happens to the compile cache costs only time, and the cache keeps to its limit."""

import itertools
import os
import random
import signal
import subprocess
import sys
from functools import partial

import pytest

from opgen.runtime import cache

CALL = """
import sys
from opgen import ops
print(ops.sum([1.0, 2.0, 4.0]), "numba" in sys.modules)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OPGEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("OPGEN_CACHE_MIB", raising=False)
    return tmp_path / "cache" / f"kernels-{os.getuid()}"


def code_of(number, size=10_000):
    return random.Random(number).randbytes(size)


def is_cached(number):
    built = []
    assert cache.fetch([str(number)], lambda: built.append(1) or code_of(number)) == code_of(number)
    return not built


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_processes_fill_one_cache_with_real_kernels_and_survive_its_damage(folder):
    def calls(count):
        command = [sys.executable, "-c", CALL]
        started = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]
        return [process.communicate()[0].decode().split() for process in started]

    assert [total for total, _ in calls(3)] == ["7.0"] * 3
    entries = sorted(folder.iterdir())
    assert not any(path.suffix for path in entries)
    assert calls(1) == [["7.0", "False"]]
    # Each is whole and sealed, and is another's code.
    for path, content in zip(entries, map(type(folder).read_bytes, entries[1:]), strict=False):
        path.write_bytes(content)
    entries[-1].write_bytes(entries[-1].read_bytes()[:-40] + bytes(40 * [0xCC]))
    assert calls(1) == [["7.0", "True"]]
    assert calls(1) == [["7.0", "False"]]


def test_many_processes_fill_and_trim_one_cache(folder, faults, monkeypatch):
    monkeypatch.setenv("OPGEN_CACHE_MIB", "1")

    def work(seed):
        return sum(map(is_cached, random.Random(seed).choices(range(200), k=150)))

    is_cached(0)
    children = [faults.Child(partial(work, seed)) for seed in range(8)]
    assert all(0 < child.outcome() < 150 for child in children)
    assert 1 << 19 < size_of(folder) <= 1 << 20
    assert not any(path.suffix for path in folder.iterdir())


def test_a_process_that_is_killed_at_any_step_leaves_a_sound_cache(faults):
    def fetch(step):
        faults.die_at(step)
        return is_cached(step)

    for step in itertools.count():
        outcome = faults.Child(partial(fetch, step)).outcome()
        if outcome is not signal.SIGKILL:
            break
        assert (is_cached(step), is_cached(step)) == (False, True)
    assert (outcome, step >= 3, is_cached(step)) == (False, True, True)


@pytest.mark.parametrize("fatal", [False, True])
def test_a_full_disk(folder, faults, fatal):
    def fetch():
        faults.fill_disk(5000, fatal=fatal)
        return is_cached(0), is_cached(1), is_cached(1)

    is_cached(0)
    assert faults.Child(fetch).outcome() == (signal.SIGXFSZ if fatal else (True, False, False))
    assert len(list(folder.iterdir())) == 1 + fatal
    assert (is_cached(0), is_cached(1), is_cached(1)) == (True, False, True)


def test_a_read_only_cache_is_read(folder, faults):
    def fetch():
        faults.obey_permissions()
        return is_cached(0), is_cached(1), is_cached(1)

    is_cached(0)
    os.utime(*folder.iterdir(), (0, 0))
    folder.chmod(0o500)
    outcome = faults.Child(fetch).outcome()
    folder.chmod(0o700)
    assert outcome == (True, False, False)


def test_what_was_used_longest_ago_goes_first_and_only_if_it_is_the_caches(folder, monkeypatch):
    for number in range(200):
        is_cached(number)
    drafts = [path.with_suffix(f".{'0' * 16}") for path in folder.iterdir()]
    own = [folder / f"{digit:x} notes" for digit in range(16)]
    for path in (*drafts, *own):
        path.write_bytes(bytes(10_000))
    for path in folder.iterdir():
        os.utime(path, (0, 0) if path.suffix else (1, 1))
    assert all(map(is_cached, range(5)))
    monkeypatch.setenv("OPGEN_CACHE_MIB", "3")
    assert not any(map(is_cached, range(200, 300)))
    assert size_of(folder) - 10_000 * len(own) <= 3 << 20
    assert all(map(is_cached, (*range(5), *range(200, 300))))
    assert all(path.exists() for path in own)


def test_the_limit_may_be_nothing_but_must_be_a_number(folder, monkeypatch):
    monkeypatch.setenv("OPGEN_CACHE_MIB", "0")
    assert (is_cached(0), is_cached(0), size_of(folder)) == (False, False, 0)
    monkeypatch.setenv("OPGEN_CACHE_MIB", "1GB")
    with pytest.raises(ValueError, match="OPGEN_CACHE_MIB must be a whole number"):
        is_cached(0)
