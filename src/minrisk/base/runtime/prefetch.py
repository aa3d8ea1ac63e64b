"""A hint to the processor, for loops that would wait on memory.

The gain depends on the processor. A Gaussian fit is up to 1.5 times faster with it, and a sparse
posterior of 10 classes 1.2 to 2.2 times (benchmarks/speed.py gaussian multinomial).
"""

from functools import cache
from typing import Any

from minrisk.base.arrays import Array


def prefetch(array: Array, index: Any) -> None:
    """Start to fetch the cell that lies `index` cells from the array's start, even past its end.

    It changes no result, so uncompiled it does nothing.
    """


@cache
def teach_numba() -> None:
    """Make Numba compile a call of `prefetch` to the processor's own instruction."""
    from llvmlite import ir
    from numba import extending, types

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer)
        shape = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(hint, [address, number(0), number(3), number(1)])  # to read; keep near; data
        return context.get_dummy_value()

    extending.type_callable(prefetch)(lambda _: lambda array, index: types.void)
    extending.lower_builtin(prefetch, types.Array, types.uint64)(emit)
