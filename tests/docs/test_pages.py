"""The manual's examples work as they are printed.

A block whose first line is a comment with a file's name is saved as that file. A `console` block's
commands are run and must print what it shows or, if it is marked `varies`, the words of its first
line. The other blocks of Python on a page run in order, as one script.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]

ARRAYS = """
    import numpy as np
    from opgen import ops
    x, weight, bias = np.ones((4, 8)), np.ones(8), np.ones(8)
    y_grad = x
"""
SCRIPTS = {"calling": "", "dask": "import dask", "gradients": ARRAYS, "graphs": "", "testing": ""}
"""Pages whose Python needs no GPU and no cluster, each with the names that it takes as given."""


def blocks(page):
    return re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text("utf-8"), re.MULTILINE)


class Reader:
    """Does what a page says, in a folder."""

    def __init__(self, folder, **environment):
        self.folder, self.commands = folder, 0
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._environment = {**os.environ, "PATH": path, **environment}
        self._environment.pop("FORCE_COLOR", None)

    def follow(self, page, prelude=""):
        script = []
        for kind, text in blocks(page):
            if named := re.match(r"# (\S+\.(py|opspec))\n", text):
                (self.folder / named[1]).parent.mkdir(exist_ok=True)
                (self.folder / named[1]).write_text(text, "utf-8")
            elif kind.startswith("console"):
                for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                    self.run(command, shown, varies=kind.endswith("varies"))
            elif kind == "python":
                script += map(checked, text.splitlines())
        if script:
            lines = ["import pytest", textwrap.dedent(prelude), *script]
            (self.folder / "page.py").write_text("\n".join(lines), "utf-8")
            self.run("python page.py", "...")

    def run(self, command, shown, varies=False):
        self.commands += 1
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == ("error: " in shown), f"$ {command}\n{done.stdout}"
        if varies:
            first = shown.partition("\n")[0].split()
            assert done.stdout.split()[: len(first)] == first
        else:
            matches = doctest.OutputChecker().check_output(shown, done.stdout, doctest.ELLIPSIS)
            assert matches, f"$ {command}\n{done.stdout}"


def checked(line):
    """A line whose comment names an error must raise that."""
    if error := re.search(r"^(\S.*)  # (\w+Error)$", line):
        return f"assert pytest.raises(Exception, lambda: {error[1]}).typename == {error[2]!r}"
    return line


@pytest.mark.parametrize(
    ("page", "least"), [("README.md", 3), ("docs/tutorial.md", 12), ("docs/cli.md", 1)]
)
def test_a_page_works_word_for_word_in_an_empty_folder(tmp_path, page, least):
    # The standard ops' own tests run these checks on CUDA, where they take several times as long.
    reader = Reader(tmp_path, PYTEST_ADDOPTS="-k cpu")
    reader.follow(ROOT / page)
    assert reader.commands >= least


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_pages_python_runs(tmp_path, name):
    (tmp_path / "generated").symlink_to(ROOT / "generated")
    reader = Reader(tmp_path)
    reader.follow(ROOT / f"docs/{name}.md", SCRIPTS[name])
    assert reader.commands


def test_the_guides_edits_add_a_primitive(tmp_path):
    page, copy = ROOT / "docs/extending.md", tmp_path / "site/opgen"
    shutil.copytree(ROOT / "generator/opgen", copy)
    for name in ("grammar", "specs"):
        shutil.copytree(ROOT / name, copy / name)
    for text in (text for kind, text in blocks(page) if kind == "diff"):
        name, before, *added = text.splitlines(keepends=True)
        file = copy / name.removeprefix("---").strip()
        head, tail = file.read_text("utf-8").split(before[1:])
        file.write_text("".join([head, before[1:], *(line[1:] for line in added), tail]), "utf-8")
    reader = Reader(tmp_path, PYTHONPATH=str(copy.parent))
    reader.follow(page)
    assert reader.commands == 2


def test_the_guide_names_only_what_is_there():
    text = (ROOT / "docs/extending.md").read_text("utf-8")
    mentions = re.findall(r"(?:`(\w+)` in )?`([\w.]+/[\w./]*)`", text)
    assert len(mentions) > 30
    for name, path in mentions:
        (found,) = [at / path for at in (ROOT, ROOT / "generator/opgen") if (at / path).exists()]
        assert not name or re.search(rf"\b{name}\b", found.read_text("utf-8")), (name, path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []
