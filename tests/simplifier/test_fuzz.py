"""Mutations of each rule's example give the interpreter's bits before and after simplifying."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

from opgen.core.dtypes import DType, Kind, limits
from opgen.core.primitives import PRIMITIVES
from opgen.core.signature import Tensor
from opgen.core.terms import Variable, kinds, resolve
from opgen.ir.interpreter import Interpreter
from opgen.ir.nodes import (
    Apply,
    Attribute,
    Cast,
    Const,
    Fold,
    Index,
    Input,
    Read,
    Reduce,
    Scatter,
    Size,
    apply,
)
from opgen.ir.op import Require
from opgen.ir.walk import postorder, rewrite
from opgen.passes.simplify import CHEAPER_FORMS, RULES, cheapen, simplify

MUTATIONS = 200
ANY = Variable("T", tuple(DType))
WHOLE = Variable("I", (DType.bool, DType.u8, DType.i8, DType.i32, DType.i64))
DTYPES = (*DType, ANY, WHOLE)
INTEGERS = (
    0,
    0,
    1,
    1,
    -1,
    2,
    2,
    3,
    4,
    6,
    8,
    -4,
    63,
    64,
    255,
    256,
    2**53 + 1,
    2**62,
    2**63 - 1,
    -(2**63),
)
REALS = (
    0.0,
    -0.0,
    1.0,
    -1.0,
    2.0,
    0.5,
    0.1,
    1 / 3,
    2049.0,
    2.0**127,
    2.0**-140,
    np.inf,
    -np.inf,
    np.nan,
)
LEAVES = (
    *map(Const, (*INTEGERS, *REALS, True, False, True, False, 1 + 0j, 0j)),
    *(kind(dim) for kind in (Index, Size) for dim in "NNNMMCU"),
    *(Input(f"in_{dtype}", dtype, ("N",)) for dtype in DTYPES),
    *(Attribute("k", DType.i64), Attribute("scale", DType.f32)),
)
# NumPy's own functions are not always the same for an element of an array and for a number.
EXACT = [p for p in PRIMITIVES.values() if p.in_specs and (p.symbol or not p.costly)]


def is_valid(node):
    def at_most(kind, *nodes):
        return all(max(kinds(each.type)) <= kind for each in nodes)

    match node:
        case Apply(primitive=primitive, arguments=operands):
            conditions = operands[: primitive.conditions]
            return at_most(Kind.BOOL, *conditions) and at_most(primitive.ceiling, *operands)
        case Cast(rounds=False):
            return max(kinds(node.value.type)) <= min(kinds(node.dtype))
        case Read():
            return all(kinds(each.type) == {Kind.INT} for each in node.positions)
        case Scatter():
            own = any(node.into in child.dims for child in node.children)
            return kinds(node.position.type) == {Kind.INT} and not own
        case Reduce():
            return node.fold is Fold.SUM or at_most(Kind.REAL, node.value)
    return True


def around(node, random):
    """Some value of which the node is a part."""
    match random.randrange(9):
        case 0:
            return Cast(node, random.choice(DTYPES), random.random() < 0.7)
        case 1:
            fold = random.choice([Fold.SUM, Fold.PROD, Fold.MAX, Fold.MIN])
            return Reduce(fold, node, (random.choice("NMU"),))
        case 2:
            fallback = random.choice([None, random.choice(LEAVES)])
            return Read(node, (random.choice("NMC"),), (random.choice(LEAVES),), fallback)
    primitive = random.choice([p for p in EXACT if p.arity > 1 or random.random() < 0.3])
    operands = [node, *random.choices([node, node, *LEAVES], k=primitive.arity - 1)]
    return Apply(primitive, tuple(random.sample(operands, len(operands))))


def mutated(root, random):
    """One node is changed wherever it stands, so that a rule's repeated operands stay equal."""
    while True:
        chosen = random.choice(list(postorder([root])))

        def change(old, new, chosen=chosen):
            if old is not chosen:
                return new
            if isinstance(new, Apply) and random.random() < 0.4:
                alike = [p for p in EXACT if p.arity == new.primitive.arity]
                return replace(new, primitive=random.choice(alike))
            if isinstance(new, Cast) and random.random() < 0.7:
                return replace(new, dtype=random.choice(DTYPES))
            leaf = not new.children and random.random() < 0.7
            return random.choice(LEAVES) if leaf else around(new, random)

        mutant = rewrite([root], change)[root]
        if all(map(is_valid, postorder([mutant]))):
            return mutant


def values(dtype, shape, random):
    def number():
        if dtype.kind is Kind.COMPLEX:
            return complex(*random.choices([0.0, -0.0, 1.5, -0.1, np.inf], k=2))
        if dtype.kind is Kind.REAL:
            return random.choice([*REALS, random.gauss(0, 3)])
        low, high = limits(dtype)
        return min(max(random.choice([*INTEGERS, -7, 0, 1, 2]), low), high)

    with np.errstate(over="ignore"):
        return (
            np.array([number() for _ in range(np.prod(shape))]).astype(dtype.numpy).reshape(shape)
        )


def call(root, random):
    sizes = {
        "N": random.choice([0, 1, 3, 9, 9]),
        "M": random.choice([0, 1, 2, 5, 5]),
        "C": 4,
        "U": 1,
    }
    dtypes = {each.name: random.choice(each.choices) for each in (ANY, WHOLE)}
    inputs = {
        x.name: values(resolve(x.dtype, dtypes, DType.f32), [sizes[d] for d in x.shape], random)
        for x in postorder([root])
        if isinstance(x, Input)
    }
    attributes = {"k": random.choice(INTEGERS), "scale": random.choice(REALS)}
    return sizes, inputs, attributes, dtypes, random.choice([DType.f32, DType.f32, DType.f64])


def outcome(root, arguments):
    """Its dtype and its elements as text, in which the zeros differ and all NaNs are alike."""
    try:
        array = Interpreter(*arguments).output(root, Tensor("result", DType.c128, tuple("NMCU")))
    except IndexError:
        return "IndexError"
    return array.dtype, repr(array.tolist())


def reads_inside(root, arguments):
    interpreter = Interpreter(*arguments)
    interpreter.value(root)
    proved = [node for node in postorder([root]) if isinstance(node, Read) and node.inside]
    return not any(each.any() for node in proved for each in interpreter.outside(node).values())


@pytest.mark.parametrize("rule", [*RULES, *CHEAPER_FORMS], ids=lambda rule: rule.name)
def test_mutations_of_an_example_keep_their_results(rule, example, unproved):
    random, graph = Random(rule.name), example(rule.before)
    graph = replace(graph, steps=(*graph.steps, Require(apply("less", Size("M"), 6), "")))
    changed = 0
    for _ in range(MUTATIONS):
        before = unproved(graph.outputs["result"])
        for _ in range(random.randint(1, 4)):
            before = mutated(before, random)
        simple = simplify(replace(graph, outputs={"result": before}))
        assert simplify(simple).outputs == simple.outputs
        after = cheapen(simple).outputs["result"]
        assert after.dims <= before.dims
        changed += after is not before
        for _ in range(3 * (after is not before)):
            arguments = call(before, random)
            shown = f"{spelled(before)} became {spelled(after)}, in {arguments}"
            assert outcome(after, arguments) == outcome(before, arguments), shown
            assert reads_inside(after, arguments), shown
    assert changed > MUTATIONS / 10


def spelled(node):
    operands = ", ".join(map(spelled, node.children))
    return f"{node!r}({operands})" if operands else repr(node)
