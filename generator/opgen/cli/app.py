"""The commands. Each imports the compiler only if it needs it, so that help appears at once."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from opgen.cli import output
from opgen.cli.errors import CommandError, UsageError
from opgen.cli.project import Project, find_project
from opgen.cli.starter import write_starter
from opgen.cli.suite import run_tests

if TYPE_CHECKING:
    from opgen.ir.op import Op

app = typer.Typer(
    help="Turn .opspec files into Python packages of fast tensor ops for the CPU and CUDA.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Specs = Annotated[
    list[Path] | None,
    typer.Argument(help="Spec files, or folders to search. Default: tool.opgen.specs, or specs."),
]
Out = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", help="The package's folder. Default: tool.opgen.out, or generated."
    ),
]


def main() -> None:
    """Runs the command in `sys.argv`. Whatever goes wrong is a message and an exit status."""
    try:
        app(prog_name="opgen")
    except CommandError as error:
        _fail(error, error.status)
    except Exception as error:
        if os.environ.get("OPGEN_TRACEBACK"):
            raise
        if isinstance(error, OSError):
            path = error.filename2 or error.filename
            _fail(CommandError(f"{path}: {error.strerror}" if path else str(error)))
        hint = "this is a bug in opgen; set OPGEN_TRACEBACK=1 to see where it happened"
        _fail(CommandError(f"internal {type(error).__name__}: {error}", hint))


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")]) -> None:
    """Start a project with one spec, its built package and a script that calls the op."""
    write_starter(folder)
    _build([folder / path for path in Project().specs], folder / Project().out)
    typer.echo(f"Try it:\n  cd {shlex.quote(str(folder))}\n  python main.py\n  opgen test")


@app.command()
def build(
    specs: Specs = None,
    out: Out = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if the package is stale.")
    ] = False,
) -> None:
    """Generate the package of ops from the specs."""
    fix = shlex.join(["opgen", "build", *map(str, specs or ()), *(["-o", str(out)] if out else [])])
    specs, out = specs or list(find_project().specs), out or find_project().out
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is not a folder")
    if check:
        _check_built(specs, out, fix)
    else:
        _build(specs, out)


@app.command()
def check(specs: Specs = None) -> None:
    """Report the errors in the specs, and write nothing."""
    ops = _load(specs or find_project().specs)
    typer.secho(f"No errors in {_count(len(ops), 'op')}.", fg="green")


@app.command()
def test(
    ops: Annotated[list[str] | None, typer.Argument(help="Default: all the ops.")] = None,
    out: Out = None,
) -> None:
    """Run the generated tests."""
    if not run_tests(out or find_project().out, ops or ()):
        raise typer.Exit(1)


def _load(specs: Sequence[Path]) -> list["Op"]:
    hint = "name a folder of .opspec files, or start a project with `opgen init DIR`"
    for path in specs:
        if not path.exists():
            raise UsageError(f"{path} does not exist", hint)

    from opgen.check import load
    from opgen.syntax import SpecError

    try:
        ops = load(specs)
    except SpecError as error:
        _fail(error)
    if not ops:
        # More likely a wrong path than a wish to remove every op from the output.
        raise UsageError(f"there is no op in {', '.join(map(str, specs))}", hint)
    return ops


def _build(specs: Sequence[Path], out: Path) -> None:
    ops = _load(specs)

    from opgen.emit.package import MARK, render

    changes = output.update(out, render(ops), MARK)
    for path in changes.leftover:
        typer.echo(f"Removed {path}")
    written = _count(len(changes.missing) + len(changes.outdated), "file")
    typer.secho(f"Built {_count(len(ops), 'op')} in {out}: {written} written.", fg="green")


def _check_built(specs: Sequence[Path], out: Path, fix: str) -> None:
    ops = _load(specs)

    from opgen.emit.package import MARK, render

    if changes := output.compare(out, render(ops), MARK):
        kinds = {
            "missing": changes.missing,
            "outdated": changes.outdated,
            "left over": changes.leftover,
        }
        listing = "".join(f"\n  {kind}: {path}" for kind, paths in kinds.items() for path in paths)
        raise CommandError(f"{out} does not match the specs:{listing}", f"run `{fix}`")
    typer.secho(f"{out} is up to date.", fg="green")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _fail(error: Exception, status: int = 1) -> NoReturn:
    typer.echo(str(error), err=True)
    sys.exit(status)
