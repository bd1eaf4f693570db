"""The compile cache, and the kernel modules whose text is part of its addresses."""

import importlib
import os
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from opgen.runtime import cache
from opgen.runtime.kernels import kernel_module


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OPGEN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / f"kernels-{os.getuid()}"


def fetch(recipe, code):
    return cache.fetch(recipe, lambda: code)


def test_an_entry_is_built_once_for_each_recipe(folder):
    assert fetch(["a", "b"], b"first") == b"first"
    assert fetch(["a", "b"], b"second") == b"first"
    assert fetch(["ab"], b"third") == b"third"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert len(list(folder.iterdir())) == 2


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:-1], lambda old: old[::-1]])
def test_a_damaged_entry_is_rebuilt(folder, damage):
    fetch(["a"], b"first")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert fetch(["a"], b"second") == b"second"
    assert fetch(["a"], b"third") == b"second"


def test_a_failed_write_leaves_no_draft(folder):
    fetch(["a"], b"first")
    (entry,) = folder.iterdir()
    entry.unlink()
    entry.mkdir()
    assert fetch(["a"], b"second") == b"second"
    assert list(folder.iterdir()) == [entry]


def test_a_folder_that_cannot_be_made_only_costs_time(folder):
    folder.parent.write_text("a file")
    assert [fetch(["a"], code) for code in (b"first", b"second")] == [b"first", b"second"]


def test_a_folder_that_others_can_write_to_is_not_read(folder):
    fetch(["a"], b"first")
    folder.chmod(0o777)
    assert fetch(["a"], b"second") == b"second"


def test_threads_share_one_build():
    builds = []

    def build():
        builds.append(threading.get_ident())
        time.sleep(0.05)
        return b"code"

    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(lambda _: cache.fetch(["a"], build), range(4))) == {b"code"}
    assert len(builds) == 1


def test_a_fork_during_a_build_leaves_the_child_a_working_cache(python):
    script = """
        import os, threading, time, warnings
        from opgen.runtime import cache
        warnings.simplefilter("ignore", DeprecationWarning)
        building = threading.Event()
        def build():
            building.set()
            time.sleep(0.2)
            return b"parent"
        threading.Thread(target=cache.fetch, args=(["a"], build)).start()
        building.wait()
        if os.fork() == 0:
            os._exit(len(cache.fetch(["b"], lambda: b"child")))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python(script) == "5"


@pytest.fixture
def installation(tmp_path):
    """A copy of opgen whose files a test may change."""
    root = tmp_path / "site"
    for part in ("core", "runtime"):
        shutil.copytree(Path(cache.__file__).parents[1] / part, root / "opgen" / part)
    (root / "opgen/__init__.py").touch()
    time.sleep(0.05)
    return root


def fetch_script(code, before="", during="None"):
    return (
        "from opgen.runtime import cache\n"
        "edit = lambda: open(cache.__file__, 'a').write('# edited\\n')\n"
        f"{before}\n"
        f"print(cache.fetch(['a'], lambda: ({during}, b'{code}')[1]).decode())"
    )


def test_a_change_to_the_runtime_or_a_library_changes_every_address(python, installation):
    assert python(fetch_script("first"), installation) == "first"
    assert python(fetch_script("second"), installation) == "first"
    (installation / "opgen/core/errors.py").write_text("")
    time.sleep(0.05)
    assert python(fetch_script("third"), installation) == "third"
    (installation / "numba-99.0.dist-info").mkdir()
    assert python(fetch_script("fourth"), installation) == "fourth"


@pytest.mark.parametrize("when", ["before", "during"])
def test_a_runtime_edited_after_its_import_stores_nothing(python, installation, folder, when):
    assert python(fetch_script("stale", **{when: "edit()"}), installation) == "stale"
    assert not list(folder.iterdir())


def test_a_kernel_is_compiled_from_the_text_that_addresses_it(probe, tmp_path, monkeypatch):
    package = tmp_path / "edited_op"
    package.mkdir()
    (package / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)

    def write(answer):
        (package / "cpu.py").write_text(f"def kernel(): return {answer!r}")

    def code(key):
        module = kernel_module("edited_op", "cpu")
        return module.code(probe.launch("kernel", key=key), "", lambda kernel, _: kernel())

    write(b"one")
    importlib.import_module("edited_op.cpu")
    write(b"two")
    assert code("a") == b"two"
    write(b"six")
    assert code("b") == b"two"
    importlib.reload(sys.modules["edited_op"])
    assert code("a") == code("b") == b"six"
