import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from opgen.check import check_text
from opgen.ir.nodes import Read
from opgen.ir.walk import rewrite
from opgen.passes import graph_of


@pytest.fixture(scope="session")
def manual():
    """The script that writes the rules' page."""
    script = Path(__file__).parents[2] / "scripts/document_simplifier.py"
    return SimpleNamespace(**runpy.run_path(str(script)))


@pytest.fixture(scope="session")
def unproved():
    """A node without the verdicts on its reads' bounds, which a spec has no way to spell."""

    def forget(_, node):
        return replace(node, checked=True, inside=False) if isinstance(node, Read) else node

    return lambda node: rewrite([node], forget)[node]


@pytest.fixture(scope="session")
def example(manual):
    """The graph of the manual's op, around an expression and after some statements."""

    @cache
    def graph(expression, statements=""):
        text = manual.EXAMPLE_OP.replace(
            "result = EXPRESSION", f"{statements} result = {expression}"
        )
        return graph_of(*check_text(text))

    return graph
