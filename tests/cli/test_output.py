"""What a build may and may not do to the output folder."""

import py_compile

import pytest

from opgen.cli.errors import CommandError
from opgen.cli.output import compare, update

MARK = "made by a test"


def package(*ops, version=1):
    names = [f"_{op}/{name}" for op in ops for name in ("__init__.py", "cpu.py", f"test_{op}.py")]
    files = dict.fromkeys(names, f"\n\n# {MARK}\nversion = {version}\n")
    return {"__init__.py": f"# {MARK}\n# é {ops}\n", **files}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in files}


@pytest.fixture
def out(tmp_path):
    update(tmp_path / "deep/out", package("a", "b"), MARK)
    return tmp_path / "deep/out"


def test_a_first_build_writes_everything_and_nothing_else(out):
    assert contents(out) == package("a", "b")
    assert list(out.parent.iterdir()) == [out]
    assert not compare(out, package("a", "b"), MARK)


def test_unchanged_files_are_not_touched(out):
    before = (out / "_a/cpu.py").stat()
    update(out, package("a", "c"), MARK)
    after = (out / "_a/cpu.py").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert contents(out) == package("a", "c")


def test_comparing_sorts_the_differences_and_writes_nothing(out):
    changes = compare(out, package("a", "c"), MARK)
    assert {path.parent.name for path in changes.missing} == {"_c"}
    assert list(changes.outdated) == [out / "__init__.py"]
    assert [path.name for path in changes.leftover] == ["__init__.py", "cpu.py", "test_b.py"]
    assert contents(out) == package("a", "b")


def test_bytecode_goes_with_its_source(out):
    for op in "ab":
        py_compile.compile(out / f"_{op}/cpu.py", out / f"_{op}/__pycache__/cpu.cpython-311.pyc")
    update(out, package("a", version=2), MARK)
    assert not (out / "_b").exists()
    assert contents(out) == package("a", version=2)


def test_a_users_files_survive_even_if_they_carry_the_mark(out):
    marked = f"# {MARK}\n"
    own = {
        "notes.txt": "mine",
        "_b/cpu.py": f"\n\n\n{marked}",
        "_b/cpu_copy.py": marked,
        "cpu.py": marked,
        "other/_b/cpu.py": marked,
    }
    for name, text in own.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text(text)
    (out / "_link").symlink_to(out / "other/_b")
    update(out, package("a"), MARK)
    assert contents(out) == package("a") | own


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("_c/cpu.py", lambda path: path.write_text("mine")),
        ("_c/cpu.py", lambda path: path.mkdir()),
        ("_c/cpu.py", lambda path: path.symlink_to("../_a/cpu.py")),
        ("_c/cpu.py", lambda path: path.symlink_to("nowhere")),
        ("_c", lambda path: path.write_text("mine")),
        ("_c", lambda path: path.symlink_to("_a")),
    ],
)
def test_something_in_the_way_stops_the_whole_build(out, name, make):
    (out / name).parent.mkdir(exist_ok=True)
    make(out / name)
    before = contents(out)
    with pytest.raises(CommandError, match=f"will not overwrite them:\n  {out / name}\n"):
        update(out, package("a", "c", version=2), MARK)
    assert contents(out) == before
