"""Files, folders and the one namespace."""

import pytest

from opgen import ops
from opgen.check import check_text, library, load
from opgen.ir.nodes import Const
from opgen.syntax import SpecError, parse_definition


def op(name, value="x"):
    return f"op {name}(x: f32[...]) -> (y: f32[...]) {{\n    y = {value}\n}}"


def test_files_at_any_depth_share_a_namespace(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "a.opspec").write_text(op("zeta", "alpha(x)"))
    (tmp_path / "deep" / "b.opspec").write_text(op("alpha", "1.5"))
    (tmp_path / ".#a.opspec").write_text("an editor's lock")
    alpha, zeta = load([tmp_path, tmp_path / "a.opspec"])
    assert (alpha.file, zeta.file) == ("deep/b.opspec", "a.opspec")
    assert zeta.outputs["y"] is Const(1.5)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_byte_order_mark_and_line_ends_change_nothing(tmp_path, end):
    path = tmp_path / "a.opspec"
    path.write_bytes(f"\ufeff# first\n{op('f')}\n".replace("\n", end).encode())
    assert load([path])[0].source == op("f")


def test_each_broken_file_is_reported(tmp_path):
    (tmp_path / "a.opspec").write_bytes(b"# fine\r\n# caf\xe9\r\n")
    (tmp_path / "b.opspec").write_text("op")
    with pytest.raises(SpecError) as caught:
        load([tmp_path])
    encoding, syntax = map(str, caught.value.diagnostics)
    assert encoding.startswith(f"{tmp_path}/a.opspec:2:6: error: the byte 0xe9 is not valid UTF-8")
    assert syntax.startswith(f"{tmp_path}/b.opspec:1:3: error: expected a name")


def test_a_projects_op_hides_a_standard_one_in_that_project_only():
    caller, _ = check_text(op("f", "silu(x)") + op("silu", "2.5"))
    assert caller.outputs["y"] is Const(2.5)
    (caller,) = check_text(op("f", "silu(x)"))
    assert caller.outputs["y"].primitive.name == "divide"


def test_only_the_standard_ops_that_a_spec_calls_are_parsed(monkeypatch):
    parsed = []
    monkeypatch.setattr(library, "_STANDARD", library._StandardOps())
    monkeypatch.setattr(
        library, "parse_definition", lambda text: parsed.append(text) or parse_definition(text)
    )
    check_text(op("f", "silu(x) + silu(-x)"))
    assert parsed[0].text.startswith("op silu<") and len(parsed) < 5


def test_every_standard_op_can_be_called_by_name():
    assert set(library._STANDARD) == {
        name for name in ops.__all__ if name.islower() and not name.endswith("_grad")
    }


def test_a_value_called_op_or_fn_starts_no_definition():
    text = """fn g(fn) = fn or (fn)
    op f(op: bool[N], fn: bool) -> (y: bool[N]) {
        let a = op and (g(fn)) and fn require (N > 0)
        y = a or op example (op = [true], fn = true) -> (y = [true])
    }
    op example(x: f32[]) -> (y: f32[]) { "op h(" y = x }  # op i("""
    assert [each.signature.name for each in check_text(text)] == ["example", "f"]


def test_a_long_chain_of_calls_is_no_deep_recursion():
    chain = [op(f"g{at}", f"g{at + 1}(x)") for at in range(1100)]
    assert check_text("\n".join([*chain, op("g1100", "0.5")]))[0].outputs["y"] is Const(0.5)
