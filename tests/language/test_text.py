"""Specs as people save and name them. What a spec holds as text is only ever text."""

import inspect
import os
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import opgen
from opgen.check import check_text, load
from opgen.core.signature import builder_name
from opgen.emit.package import render
from opgen.ir.serialize import loads
from opgen.syntax import SpecError

SPEC = '''# Масштаб, 尺度
op scale(größe: f32[長さ], µ: float = 2) -> (y: f32[長さ]) {
    """Multiplies.

    Twice, by default: «x × 2».
    """
    y = größe * µ
}
'''  # noqa: RUF001
NOT_UTF8 = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def built(path, data):
    path.write_bytes(data)
    return render(load([path]))


@pytest.mark.parametrize(
    "saved",
    [SPEC.replace("\n", "\r\n"), SPEC.replace("\n", "\r"), f"\ufeff{SPEC}", SPEC.rstrip()],
    ids=["crlf", "cr", "bom", "no last newline"],
)
def test_how_a_file_is_saved_changes_no_generated_byte(tmp_path, saved):
    path = tmp_path / "a.opspec"
    assert built(path, saved.encode()) == built(path, SPEC.encode())


def test_tabs_and_other_spellings_of_a_name_change_no_kernel(tmp_path):
    respelled = SPEC.replace("    ", "\t").replace("y = größe * µ", "y = gro\u0308ße * \u03bc")
    theirs, ours = (built(tmp_path / "a.opspec", text.encode()) for text in (respelled, SPEC))
    assert theirs["_scale/cpu.py"] == ours["_scale/cpu.py"]
    assert loads(theirs["_scale/ir.json"]).doc == loads(ours["_scale/ir.json"]).doc


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"])
def test_a_file_in_another_encoding_is_one_error(tmp_path, encoding):
    (tmp_path / "a.opspec").write_bytes(SPEC.encode(encoding))
    (tmp_path / "b.opspec").write_text("fn f(x) = scale(x)")
    with pytest.raises(SpecError) as caught:
        load([tmp_path])
    (only,) = caught.value.diagnostics
    assert "UTF-8" in only.message and only.hint == "save the file as UTF-8"


def test_a_locale_that_is_not_utf8_changes_nothing(tmp_path):
    def run(*arguments):
        command, environment = [sys.executable, *arguments], os.environ | NOT_UTF8
        return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)

    folder = tmp_path / "my projéct"
    path = folder / "my specs" / "échelle 1.opspec"
    path.parent.mkdir(parents=True)
    expected = built(path, SPEC.encode())
    assert run("-m", "opgen", "build", "my specs", "-o", "made").returncode == 0
    assert {name: (folder / "made" / name).read_text("utf-8") for name in expected} == expected
    assert "(3,)" in run("-c", "import made; print(made.ScaleOp.infer([1.0] * 3).shape)").stdout

    path.write_text(SPEC.replace("y = größe", "y = große"), "utf-8")
    failed = run("-m", "opgen", "check", "my specs")
    assert failed.returncode == 1 and ":7:9: error: " in failed.stderr

    path.write_text(SPEC.replace("scale", "尺度"), "utf-8")
    failed = run("-m", "opgen", "build", "my specs", "-o", "made")
    assert failed.returncode == 1 and "PYTHONUTF8=1" in failed.stderr


RAISES = "__import__('sys').exit('this ran')"
TEXTS = [
    f'"""; {RAISES}; """',
    f"'''\n{RAISES}\n'''",
    f'\\"); {RAISES} #',
    f"{{{RAISES}}} {{{{ 7 * 7 }}}} {{% raw %}} %s %(x)s $x",
    f"a\r{RAISES}\u2028{RAISES}\x0c\x00\x1b[2J\u202e",
    "ends in a backslash \\",
    '""""" and ends in quotes ""',
    "coding: utf-7 +AAo-",
]
NAMES = [
    *("math", "numpy", "np", "opgen", "typing", "pytest", "annotations", "all", "staticmethod"),
    *("cpu", "cuda", "host", "grad", "frame", "test", "Op", "OPERATOR", "TensorType", "builder"),
    *("twin", "twin_grad", "pair", "PairGradOp", "échelle", "尺度", "ßeta", "\u0390ota"),
]


@pytest.fixture(scope="module")
def package(build_package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("specs")
    for at, text in enumerate(TEXTS):
        (folder / f"{text.replace(chr(0), '')}.opspec").write_text(
            f"""op text_{at}(x: f32[N], mode: {text!r} | "other" = {text!r}) -> (y: f32[N]) {{
                {text!r}  # {text.replace(chr(10), " ").replace(chr(13), " ")}
                require N > 1, {text!r}
                y = where(mode == {text!r}, x, 0)
                reference {f"{RAISES} or {text!r}"!r}
            }}""",
            "utf-8",
        )
    ops = (
        f"op {name}(x: f32[N]) -> (y: f32[N]) {{ {name!r} y = x + {at} }}"
        for at, name in enumerate(NAMES)
    )
    shadows = """op shadows<Shift: f32, Reads: f32>(x: Shift[N], k: int) -> (y: Reads[N]) {
        let DType = k + 1
        y = x[N = index(N) + cast(DType * DType, i8), else 0]
    }"""
    (folder / "names.opspec").write_text("\n".join([*ops, shadows]), "utf-8")
    return build_package(folder, "texts_and_names")


@pytest.mark.parametrize(("at", "text"), list(enumerate(TEXTS)), ids=range(len(TEXTS)))
def test_text_stays_text_and_no_reference_runs(package, at, text):
    function = getattr(package, f"text_{at}")
    for module in ("cpu", "cuda", "grad.cpu", "grad.cuda", f"test_text_{at}"):
        import_module(f"{function.__module__}.{module}")
    assert function.__doc__.split() == text.split()
    assert inspect.signature(function).parameters["mode"].default == text
    with pytest.raises(opgen.ShapeError) as caught:
        function(np.ones(1, np.float32), text)
    assert text in str(caught.value)


@pytest.mark.parametrize("name", NAMES, ids=ascii)
def test_an_op_keeps_its_name_whatever_else_has_it(package, name):
    builder = getattr(package, builder_name(name))
    assert builder.tiling(np.ones(3, np.float32)).launches
    if name in ("cpu", "frame"):  # These are also names in the text of the kernels.
        assert getattr(package, name)([0.0]) == NAMES.index(name)
    tests = import_module(f"{builder.__module__}.test_{name}")
    assert getattr(package, name).__doc__ == tests.function.__doc__ == name


def test_a_specs_names_give_way_to_what_the_host_imports(package):
    assert package.shadows(np.arange(3, dtype=np.float32), 0).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("norm", "Norm", "differ only in case"),
        ("straße", "strasse", "differ only in case"),
        ("norm", "NormOp", "would both generate `NormOp`"),
        ("\ufb01t", "fit", "already defined"),
    ],
)
def test_names_that_cannot_both_be_had_are_refused(first, second, message):
    with pytest.raises(SpecError, match=message):
        check_text("".join(f"op {name}() -> (y: f32[]) {{ y = 1 }}" for name in (first, second)))
