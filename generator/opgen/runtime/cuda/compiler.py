"""Compiles a generated kernel to PTX, with no GPU."""

from collections.abc import Callable
from typing import Any

from numba.core.compiler_lock import global_compiler_lock

from opgen.core.errors import DeviceError
from opgen.runtime.cuda.requirements import COMPUTE_CAPABILITY, MAX_PARAMETER_BYTES, numba_cuda
from opgen.runtime.kernel.frame import frame_type
from opgen.runtime.lanes.context import Setting
from opgen.runtime.tiling.key import Form, Key


def compile_kernel(function: Callable[..., Any], key: Key) -> str:
    """PTX with one entry, whose parameters are the cells' words and then the launch's.

    These are the steps of `numba.cuda.compile_ptx`, which offers no way to turn contraction off.
    Without that, the assembler may fuse a multiply that the op uses twice into one of its uses.
    """
    numba_cuda()
    from numba.cuda import compiler
    from numba.cuda.cudadrv import nvvm

    arguments = (frame_type(key, Setting(cuda=True, work=key.work)),)
    if (size := 8 * len(arguments[0].struct)) > MAX_PARAMETER_BYTES:
        raise DeviceError(
            f"the op has too many tensors and numbers for CUDA: they take {size:,} bytes of a"
            f" kernel's {MAX_PARAMETER_BYTES:,}. Split it into several"
        )
    with global_compiler_lock:
        compiled = compiler.compile_cuda(
            function, None, arguments, nvvm_options={"opt": 3, "fma": 0}, cc=COMPUTE_CAPABILITY
        )
        symbol = compiled.fndesc.llvm_func_name
        entry = compiled.library.get_function(symbol)
        compiler.kernel_fixup(entry, debug=False)
        # The blocked form needs a second block on the multiprocessor while one waits for its loads.
        # With 64-bit indices, making room for that would spill.
        paired = key.form is Form.BLOCKED and key.index_bits == 32
        nvvm.set_launch_bounds(entry, (key.threads, 2) if paired else key.threads)
        ptx: str = compiled.library.get_asm_str(cc=COMPUTE_CAPABILITY)
    return ptx.replace(symbol, function.__name__)
