"""An op survives being saved and loaded, exactly."""

import json
import math

import pytest

from opgen.core.dtypes import DType
from opgen.core.signature import Axis, DTypeChoice, Numeric, Shape, Signature, Switch, Tensor
from opgen.core.terms import Mapped, Variable, promoted
from opgen.ir import nodes
from opgen.ir.nodes import Const, Fold, Input, apply
from opgen.ir.op import Default, Define, Example, Op, Require
from opgen.ir.serialize import dumps, loads
from opgen.ir.walk import postorder

T = Variable("T", (DType.f32, DType.f64))
X = Input("x", T, ("...", "N"))
SIGNATURE = Signature(
    "everything",
    (T,),
    (
        Tensor("x", T, ("...", "N"), ("N",), exact=True, default=-math.inf),
        Numeric("stride", DType.i64, 2, (1, 2)),
        Numeric("scale", T, computed=True),
        Switch("mode", ("sum", "float32"), "sum"),
        Axis("axis", several=True, default=(0, 1)),
        Shape("shape", ()),
        DTypeChoice("dtype", T, DType.f64),
    ),
    (Tensor("y", Mapped("complex", T), ("...", "P")),),
)


def everything():
    position = apply("add", nodes.Index("N"), nodes.Attribute("stride", DType.i64, 1))
    read = nodes.Read(X, ("N",), (position,), Const(0.5), checked=False)
    scan = nodes.Scan(Fold.SUM, nodes.Cast(read, promoted(T, DType.i64), False), "N", X)
    chosen = apply("where", nodes.Chosen("mode", "sum"), scan, nodes.Reduce(Fold.MAX, X, ("N",)))
    return Op(
        SIGNATURE,
        (
            Default("scale", (apply("sqrt", nodes.Size("N")),)),
            Require(apply("greater", nodes.Size("N"), 0), 'say "why" \\ é'),
            Define("P", nodes.Size("N")),
        ),
        {"y": nodes.Scatter(Fold.MIN, chosen, ("N",), "P", position)},
        names={read: "read", apply("exp", X): "unused"},
        gradients={"x": Input("y.grad", T, ("...", "N"))},
        doc="Two\nlines \ud800",
        reference="np.sum(x)",
        examples=(Example({"x": [[1.0, -math.inf]], "stride": (1, 2), "axis": None}, {"y": [2j]}),),
        source="op everything() {\n}\n",
        file="a/b.opspec",
    )


def test_every_kind_of_node_and_parameter_comes_back():
    op = everything()
    # The passes have nodes of their own, which no op is saved with.
    kinds = {each for each in nodes.Node.__subclasses__() if each.__module__ == nodes.__name__}
    assert set(map(type, postorder([*op.outputs.values(), op.steps[2].size]))) == kinds
    loaded = loads(dumps(op))
    assert loaded == op
    assert dumps(loaded) == dumps(op)
    assert type(loaded.signature.parameters[3].choices[1]) is str


@pytest.mark.parametrize(
    "value",
    [0, False, 0.0, -0.0, math.inf, math.nan, 5e-324, 0.1, -(2**63), complex(-0.0, math.nan)],
)
def test_literals_are_exact(value):
    assert loads(dumps(Op(SIGNATURE, (), {"y": Const(value)}))).outputs["y"] is Const(value)


def test_text_is_strict_json_with_the_note_on_top():
    text = dumps(everything(), "Generated; do not edit.")
    assert "Generated; do not edit." in text.splitlines()[1]
    assert json.loads(text, parse_constant=pytest.fail)["name"] == "everything"


def test_a_deep_graph_takes_a_line_for_each_node():
    node = X
    for _ in range(3000):
        node = apply("negative", node)
    text = dumps(Op(SIGNATURE, (), {"y": node}))
    assert sum('"Apply"' in line for line in text.splitlines()) == 3000
    assert loads(text).outputs["y"] is node


def test_another_format_is_refused():
    with pytest.raises(ValueError, match="opgen build"):
        loads(dumps(everything()).replace('"format": 1', '"format": 0'))
