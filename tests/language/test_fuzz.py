"""Mangled specs get a clear refusal or a well-formed op, and never a traceback."""

import os
import random
import re
from pathlib import Path

import pytest

from opgen.check import check_text, load
from opgen.core.dtypes import DType
from opgen.core.signature import BATCH
from opgen.core.terms import bindings, resolve, variables
from opgen.emit.package import render
from opgen.ir.nodes import Apply, Input
from opgen.ir.op import Define
from opgen.ir.walk import postorder
from opgen.syntax import SpecError

HERE = Path(__file__).parent
WORD = re.compile(
    r'""".*?"""|"(?:\\.|[^"\\])*"|\.\.\.|->|\*\*|//|<<|>>|[<>=!]=|\d(?:e-|[\w.])*|\w+|\S', re.S
)
OPS = {op.signature.name: op for op in load([HERE / "programs", HERE / "corners"])}
SOURCES = [op.source for op in OPS.values()]
HELPERS = "fn cube(x) = x * x * x  fn difference(v, D) = v[D = index(D) + 1, else 0] - v"
WORDS = sorted({word for source in SOURCES for word in WORD.findall(source)})
ODD = ["\0", "\ud800", "'", "\\", "1e999", "0x", "()", "[]", "None", "all", "complex", "9" * 30]
FOREIGN = re.split(
    " +",
    '( ) [ ] { } , . : ; = == += -> < > ? @ ! && // /* */ \\ # * + ... " \' """ \u201c \u00b2'
    " op fn def let dim require reference example return assert if else for in is import"
    " np. .sum( .shape[0] .T .grad axis=-1 None True float32 T N x y i 0 \n \n\t \u00a0 \u200b",
)
SEEDS = range(*map(int, os.environ.get("OPGEN_FUZZ_SEEDS", "0 2").split()))
"""The first and the one after the last."""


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


def garbled(rng):
    """Keeps the layout, and puts in what other languages have, so that it tries the recovery."""
    text = "\n".join(rng.sample([HELPERS, *SOURCES], rng.choice([1, 1, 2])))
    if rng.random() < 0.15:
        soup = rng.choices(FOREIGN, k=rng.randint(1, 12))
        return rng.choice(["", "op f", "fn f(v) =", text[:-1]]) + " " + " ".join(soup)
    for _ in range(rng.choice([1, 1, 2, 4])):
        start, end = rng.choice([word.span() for word in WORD.finditer(text)] or [(0, 0)])
        new = " ".join(rng.choices(FOREIGN, k=rng.choice([0, 1, 1, 2])))
        end = rng.choice([start, start, end, end, end + rng.randrange(30), len(text)])
        text = f"{text[:start]}{new} {text[end:]}"
    return text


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


def is_accepted(text):
    try:
        ops = check_text(text)
    except SpecError as error:
        assert re.match(r"spec\.opspec:\d+:\d+: error: ", str(error)), text
        assert str(error).encode()
        return False
    for op in ops:
        assert_well_formed(op)
    for name, code in render(ops).items():
        assert name.endswith(".json") or compile(code.encode(), name, "exec")
    return True


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("spoil", [mangled, garbled])
def test_any_text_builds_or_is_refused(spoil, seed):
    rng = random.Random(seed)
    accepted = [is_accepted(spoil(rng)) for _ in range(150)]
    assert 0 < sum(accepted) < 100


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_one_bad_statement_is_one_error_in_any_layout(op):
    """The rest of the op is parsed by the recovery, which must find nothing wrong with it."""
    rng = random.Random(op.source)
    callees = [o.source for name, o in OPS.items() if o is not op and f" {name}(" in op.source]
    *words, brace = WORD.findall(re.sub("#.*", "", op.source))
    scattered = "".join(word + rng.choice([" ", " ", " ", "\n", "\n    "]) for word in words)
    for text in (op.source[:-1], " ".join(words), scattered):
        with pytest.raises(SpecError) as caught:
            check_text("\n".join([HELPERS, *callees, f"{text}\nlet spoiled = 1 + * 2\n{brace}"]))
        assert [each.message for each in caught.value.diagnostics] == [
            "expected a value, found `*`"
        ]
