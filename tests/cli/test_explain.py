"""`opgen explain`, and the options that it shares with `opgen bench`."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from opgen import TensorType, ops
from opgen.check import check_text
from opgen.cli.catalog import Catalog
from opgen.cli.choices import Choices
from opgen.cli.explain import drawing, explain
from opgen.cli.explain.ir import listing
from opgen.passes import graph_of
from opgen.runtime.cuda.assembler import assemble
from opgen.runtime.cuda.launcher import ptx_of


def printed(opgen, command):
    status, output, errors = opgen(*shlex.split(command))
    assert (status, errors) == (0, "")
    return output


def test_it_shows_the_passes_the_kernel_and_the_tilers_own_figures(opgen):
    text = printed(opgen, "explain softmax --shape x=64,1001 --device cpu")
    (launch,) = ops.SoftmaxOp.tiling(TensorType((64, 1001), "f32")).launches
    (row,) = launch.inner
    assert text.startswith("softmax(x=f32[64, 1001], axis=-1) -> (y=f32[64, 1001])\n")
    checked, simplified = re.split("as checked:|after simplify:", text)[1:]
    assert ("detach(" in checked, "detach(" in simplified) == (True, False)
    assert "make_loads" in simplified
    assert f"def {launch.kernel}(frame):" in text
    assert len(launch.weighed) > 1
    for each in launch.weighed:
        line = re.search(rf"{each.cost:,.2f}  {each.form} along .*", text)
        assert line[0].endswith("<- chosen") == (each.form is launch.key.form and each.chosen)
    assert f"{launch.total} tiles dealt to {launch.blocks} block" in text
    assert f"{drawing.pieces(1001, row.tile)}  {1001 // row.tile} steps of {row.tile} " in text
    assert f"a tail of {row.tail}\n" in text
    assert "\x1b" not in text


def test_it_gives_the_assemblers_count_of_registers(opgen):
    text = printed(opgen, "explain softmax --shape 64,128 --device cuda --only tiling")
    (launch,) = ops.SoftmaxOp.tiling(TensorType((64, 128), "f32"), device="cuda").launches
    registers = assemble(ptx_of(ops.SoftmaxOp.operator.package, launch)).registers
    assert f"registers  {registers} a thread" in text
    assert "as checked" not in text


def test_without_the_cuda_extra_only_the_registers_are_missing(opgen, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.nvjitlink", None)
    text = printed(opgen, "explain softmax --shape 64,128 --device cuda")
    assert "registers are not shown" in text
    assert re.search(r"dealt to \d+ blocks? of \d+ threads", text)


def test_a_projects_op_hides_a_standard_one_and_an_edit_is_noticed(opgen):
    spec = Path("specs/twice.opspec")
    spec.write_bytes(b"op softmax(z: f64[N]) -> (y: f64[N]) {\r\n y = z + 7 }")
    opgen("build")
    assert "y = z + 7" in printed(opgen, "explain softmax --device cpu")
    assert printed(opgen, "explain tanh --device cpu").startswith("tanh(")
    spec.write_text(spec.read_text().replace("7", "8"))
    warning = "warning: the spec of softmax has changed: run `opgen build`\n"
    assert opgen("explain", "softmax_grad", "--device", "cpu")[::2] == (0, warning)


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ("layer_norm --shape 4,5,6 --dtype bf16", "x=bf16[4, 5, 6], weight=bf16[6], bias=bf16[6]"),
        ("layer_norm --shape weight=9 --set bias=None", "x=f32[256, 9], weight=f32[9])"),
        ("cross_entropy --shape 2,3,4 --set axis=1 --dtype target=i32", "target=i32[2, 4]"),
        ("sum --shape 2,3,4 --set axis=0,2", "-> (y=f32[3])"),
        ("sum --shape 100000,100000", "-> (y=f32[])"),
        ("gelu --set approximate=tanh", "approximate='tanh'"),
        ("full --shape shape=3,4 --dtype int8 --set value=3", "-> (y=i8[3, 4])"),
        ("softmax_grad --shape x=7,0", "(y_grad=f32[7, 0], x=f32[7, 0]"),
    ],
)
def test_what_the_options_leave_open_is_filled_in(opgen, options, call):
    assert call in printed(opgen, f"explain {options} --device cpu --only tiling").splitlines()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("softmx", "did you mean softmax?"),
        ("twice", "run `opgen build`"),
        ("twice -o elsewhere", "there is no generated package in elsewhere"),
        ("softmax --shape y=3", "softmax has no input named 'y'"),
        ("softmax --shape x=3x4", "as in --shape x=64,128"),
        (f"softmax --shape x={2**70}", "sizes from 0 to 2**63 - 1"),
        ("softmax --shape x=3,4 --set axis=5", "`axis` is 5, but a tensor of rank 2"),
        ("softmax --set axis", "write --set axis=VALUE"),
        ("softmax --set axs=0", "did you mean axis?"),
        ("softmax --set x=1", "use --shape x="),
        ("softmax --dtype i32", "T is f16 | bf16 | f32 | f64"),
        ("softmax --dtype flaot", "opgen's dtypes are"),
        ("layer_norm --shape x=3,4 --shape weight=5", "does not match 4 from `x`"),
        ("layer_norm --set eps=small", "`eps` must be a real number"),
        ("rope --shape x=4,7", "D = 7"),
        ("gelu --set approximate=tan", "must be 'none' or 'tanh'"),
    ],
)
def test_wrong_usage(opgen, options, message):
    status, output, errors = opgen("explain", *options.split())
    assert (status, output) == (2, "")
    assert errors.startswith("error: ")
    assert message in errors


def test_every_op_can_be_explained_with_no_options(pytestconfig, capsys):
    for folder in ("generated", "gpu/forms"):
        for built in Catalog(pytestconfig.rootpath / folder, required=True).everything():
            explain(built, Choices().call(built), ["cpu"], ["ir", "tiling"])
            assert " dealt to " in capsys.readouterr().out, built.name


@pytest.mark.parametrize(
    "body",
    [
        "y = x - (x - 1) - -x / (2 * x) * (x // 3)",
        "y = (-x) ** 2 + -(x**2) + (x**3) ** x + 2 ** (x**4)",
        "y = where((x < 1) == (x > 2) or not x < 0, cast(x, f16), inf)",
        "let e = exp(x) y = e / sum(e, N) + cumsum(e, N, decay = 0.5)",
        "y = x[N = index(N) - 1, else 0] + scatter_add(x, N, N = index(N) // 2, else skip)",
    ],
)
def test_the_printed_ir_is_a_spec_with_the_same_graph(body):
    def checked(text):
        return check_text(f"op f(x: f32[N]) -> (y: f32[N]) {{\n{text}\n}}")[0]

    op = checked(body)
    assert checked("\n".join(listing(graph_of(op)))).outputs == op.outputs


def test_drawings():
    assert drawing.pieces(20, 8) == "|########|########|####....|"
    assert drawing.pieces(999, 1000) == "|#######.|"
    assert drawing.pieces(8001, 8) == "|########|########|########| ~ |########|#.......|"
    assert drawing.blocks(2, 6, 1) == "|   7    |   6    |"
    assert drawing.blocks(100, 4, 50) == "|   5    | ~ |   5    |   4    | ~ |   4    |"
