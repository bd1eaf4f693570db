"""The settings in pyproject.toml."""

from pathlib import Path

import pytest

from opgen.cli.errors import UsageError
from opgen.cli.project import Project, find_project


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_settings_are_relative_to_their_file(monkeypatch):
    Path("pyproject.toml").write_text('[tool.opgen]\nspecs = ["a", "b.opspec"]')
    Path("inner").mkdir()
    monkeypatch.chdir("inner")
    assert find_project() == Project((Path("../a"), Path("../b.opspec")), Path("../generated"))


def test_a_nearer_project_without_the_table_gets_the_defaults(monkeypatch):
    Path("pyproject.toml").write_text('[tool.opgen]\nout = "outer"')
    Path("inner").mkdir()
    Path("inner/pyproject.toml").write_text("[tool.other]")
    monkeypatch.chdir("inner")
    assert find_project() == Project((Path("specs"),), Path("generated"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.opgen", "not valid TOML"),
        ("tool.opgen = 1", "must be a table"),
        ("tool.opgen.output = 'x'", "no setting 'output'"),
        ("tool.opgen.specs = []", "a path or a list of paths"),
        ("tool.opgen.specs = [1]", "a path or a list of paths"),
        ("tool.opgen.out = ''", "out in pyproject.toml must be a path"),
    ],
)
def test_bad_settings_are_named(text, message):
    Path("pyproject.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        find_project()
