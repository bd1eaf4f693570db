"""The processor that kernels are compiled for: the host, unless numba's variables name another."""

import os
from functools import cache

import llvmlite.binding as llvm


@cache
def name() -> str:
    return os.environ.get("NUMBA_CPU_NAME") or str(llvm.get_host_cpu_name())


@cache
def feature_string() -> str:
    """In LLVM's notation: `+avx2,-avx512f`."""
    if "NUMBA_CPU_FEATURES" in os.environ:
        return os.environ["NUMBA_CPU_FEATURES"]
    return "" if name().lower() == "generic" else str(llvm.get_host_cpu_features().flatten())


@cache
def features() -> frozenset[str]:
    """The features that are turned on by name, without those that they or `name()` imply."""
    return frozenset(entry[1:] for entry in feature_string().split(",") if entry.startswith("+"))


def vector_bytes() -> int:
    """The width of the widest register that holds both integers and reals."""
    if "avx512f" in features():
        return 64
    return 32 if "avx2" in features() else 16


def description() -> str:
    """All that object code depends on."""
    return f"{llvm.get_process_triple()} {name()} {feature_string()}"


@cache
def target_machine() -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=name(), features=feature_string(), opt=2, reloc="pic", codemodel="small"
    )
