"""Mangled specs get a clear refusal or a well-formed op, and never a traceback."""

import random
import re
from pathlib import Path

import pytest

from opgen.check import check_text, load
from opgen.core.dtypes import DType
from opgen.core.signature import BATCH
from opgen.core.terms import bindings, resolve, variables
from opgen.ir.nodes import Apply, Input
from opgen.ir.op import Define
from opgen.ir.walk import postorder
from opgen.syntax import SpecError

HERE = Path(__file__).parent
WORD = re.compile(
    r'""".*?"""|"(?:\\.|[^"\\])*"|\.\.\.|->|\*\*|//|<<|>>|[<>=!]=|\d[\w.]*|\w+|\S', re.S
)
OPS = {op.signature.name: op for op in load([HERE / "programs", HERE / "corners"])}
SOURCES = [op.source for op in OPS.values()]
HELPERS = "fn cube(x) = x * x * x  fn difference(v, D) = v[D = index(D) + 1, else 0] - v"
WORDS = sorted({word for source in SOURCES for word in WORD.findall(source)})
ODD = ["\0", "\ud800", "'", "\\", "1e999", "0x", "()", "[]", "None", "all", "complex", "9" * 30]


def sort_of(word):
    return "name" if word.isidentifier() else "number" if word[0].isdigit() else "other"


def mangled(rng):
    """Mostly swaps a word for one of its sort, so that the text still reaches the checker."""
    name = rng.choice(list(OPS))
    source = OPS[name].source
    words = WORD.findall(source)
    for _ in range(rng.choice([1, 1, 2])):
        at, roll = rng.randrange(len(words)), rng.random()
        if roll < 0.1:
            del words[at : at + rng.randint(1, 3)]
        elif roll < 0.2:
            words[at] = rng.choice(ODD + WORDS[:40])
        else:
            at = rng.choice([at for at, word in enumerate(words) if sort_of(word) != "other"])
            pool = rng.choice([words, WORDS])
            words[at] = rng.choice([w for w in pool if sort_of(w) != "other"])
    callees = [op.source for other, op in OPS.items() if other != name and f" {other}(" in source]
    return "\n".join([" ".join(words), HELPERS, *callees])


def assert_well_formed(op):
    signature = op.signature
    known = {BATCH, *(dim for x in signature.inputs for dim in x.dims)}
    known |= {step.dim for step in op.steps if isinstance(step, Define)}
    inputs = {Input(x.name, x.dtype, x.dims) for x in signature.inputs}
    for node in postorder(op.outputs.values()):
        assert node.dims <= known
        assert set(variables(node.type)) <= set(signature.variables)
        assert not isinstance(node, Input) or node in inputs
        if isinstance(node, Apply):
            for binding in bindings(*(child.type for child in node.children)):
                types = [resolve(child.type, binding, DType.f32) for child in node.children]
                assert node.primitive.operand_type(types, DType.f32).kind <= node.primitive.ceiling
    for y in signature.outputs:
        node = op.outputs[y.name]
        assert node.dims <= set(y.dims) <= known
        for binding in bindings(node.type, y.dtype):
            held, stored = (resolve(term, binding, DType.f32) for term in (node.type, y.dtype))
            assert held.kind <= stored.kind


@pytest.mark.parametrize("seed", range(3))
def test_mangled_specs(seed):
    rng, accepted, refused = random.Random(seed), 0, 0
    for _ in range(200):
        try:
            ops = check_text(mangled(rng))
        except SpecError as error:
            assert re.match(r"spec\.opspec:\d+:\d+: error: ", str(error))
            assert str(error).encode()
            refused += 1
        else:
            for op in ops:
                assert_well_formed(op)
            accepted += 1
    assert accepted > 5 and refused > 50
