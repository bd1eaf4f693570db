"""The assembler's report on small kernels whose needs are known."""

import pytest

from opgen.runtime.cuda.assembler import AssemblyError, assemble


def kernel(body, directives=""):
    return f"""
        .version 8.0
        .target sm_90
        .address_size 64
        .visible .entry kernel(.param .u64 data) {directives} {{
            .reg .b64 %p, %q, %i;
            .reg .f32 %v<100>;
            ld.param.u64 %p, [data];
            {body}
            ret;
        }}
    """


def holding(count):
    """Volatile accesses keep their order, so all the values are live at once."""
    loads = [f"ld.volatile.global.f32 %v{i}, [%p+{4 * i}];" for i in range(count)]
    stores = [f"st.volatile.global.f32 [%p+{4 * i}], %v{i};" for i in range(count)]
    return "\n".join(loads + stores)


def test_registers():
    assembly = assemble(kernel(holding(100)))
    assert assembly.cubin.startswith(b"\x7fELF")
    assert 100 < assembly.registers <= 255
    assert (assembly.spill_bytes, assembly.stack_bytes) == (0, 0)


def test_spills():
    assembly = assemble(kernel(holding(100), ".maxnreg 32"))
    assert assembly.registers == 32
    assert assembly.stack_bytes >= assembly.spill_bytes >= 4 * (100 - 32)


@pytest.mark.parametrize(("space", "expected"), [("local", 256), ("shared", 0)])
def test_only_a_local_array_takes_stack(space, expected):
    body = f"""
        .{space} .align 4 .b8 scratch[256];
        mov.u64 %q, scratch;
        ld.global.u64 %i, [%p];
        ld.global.f32 %v0, [%p+8];
        st.{space}.f32 [%q], %v0;
        add.u64 %q, %q, %i;
        ld.{space}.f32 %v1, [%q];
        st.global.f32 [%p], %v1;
    """
    assembly = assemble(kernel(body))
    assert assembly.stack_bytes == expected
    assert assembly.spill_bytes == 0


def test_bad_ptx_gets_the_assemblers_message():
    with pytest.raises(AssemblyError, match="frobnicate"):
        assemble(kernel("frobnicate.f32 %v0;"))
