"""The function that Dask runs on each block, in this process or in a worker."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from opgen.core.errors import ShapeError
from opgen.graph.compiled import compile_op
from opgen.ir.serialize import loads
from opgen.runtime.kernels import IR_FILE, Package
from opgen.runtime.op import Operator


class Portable:
    """An operator that can be pickled. A scheduler, which runs nothing, never looks it up."""

    def __init__(self, operator: Operator) -> None:
        self._operator: Operator | None = operator
        package = operator.package
        self.digest = _digest(package)
        self._find: Callable[[], Operator] = partial(_imported, package.name, self.digest)
        if operator.signature.work:  # A fused program, which is in no module.
            self._find = partial(_fused, package.text(IR_FILE))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_operator": None}

    @property
    def operator(self) -> Operator:
        self._operator = self._operator or self._find()
        return self._operator


@dataclass(frozen=True, eq=False)
class BlockCall:
    """Takes a block of each tensor that is not among `constants`."""

    portable: Portable
    constants: Mapping[int, Any]
    """The numbers and the Nones, by position among the tensors."""
    attributes: tuple[object, ...]
    keepdims: bool
    unknown: tuple[tuple[tuple[int, int], ...], ...]
    """For each cut axis of unknown sizes, where it stands: in which tensors, as which axis."""

    def __dask_tokenize__(self) -> object:
        # By their text, 1, 1.0 and True differ, as do 0.0 and -0.0.
        constants = [
            (at, type(value).__name__, value.item() if isinstance(value, np.generic) else value)
            for at, value in self.constants.items()
        ]
        return self.portable.digest, repr((constants, self.attributes, self.keepdims, self.unknown))

    def __call__(self, *blocks: Any) -> Any:
        operator, supply = self.portable.operator, map(_array, blocks)
        inputs = operator.signature.inputs
        tensors = tuple(
            self.constants[at] if at in self.constants else next(supply)
            for at in range(len(inputs))
        )
        for places in self.unknown:
            sizes = {inputs[at].name: tensors[at].shape[axis] for at, axis in places}
            # The op itself would repeat a chunk of size 1.
            if len(set(sizes.values())) > 1:
                found = " and ".join(f"{size} in `{name}`" for name, size in sizes.items())
                with operator.refusing():
                    raise ShapeError(
                        f"chunks of unknown size turn out not to line up, having {found}: "
                        "call compute_chunk_sizes() on the arrays first"
                    )
        return operator.call(tensors, self.attributes, None, self.keepdims)


def _array(block: Any) -> Any:
    """Dask wraps a block in a list for each axis that the result lacks, and may unwrap rank 0."""
    while isinstance(block, list):
        (block,) = block
    return np.asanyarray(block)


@lru_cache
def _digest(package: Package) -> str:
    return hashlib.sha256(package.text(IR_FILE).encode()).hexdigest()


def _imported(package: str, digest: str) -> Operator:
    try:
        operator: Operator = import_module(f"{package}.host").OPERATOR
    except ModuleNotFoundError as error:
        error.add_note(f"Each Dask worker must be able to import the op's package, {package}.")
        raise
    if _digest(operator.package) != digest:
        raise RuntimeError(
            f"this worker's {package} was built from another spec than the client's: "
            "give both the same generated package, and restart the workers"
        )
    return operator


@lru_cache
def _fused(text: str) -> Operator:
    return compile_op(loads(text)).operator
