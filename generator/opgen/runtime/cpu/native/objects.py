"""CPython's and NumPy's objects, as native code sees them. All of this needs the GIL."""

from opgen.runtime.cpu.native.layout import HEADER_WORDS, Word
from opgen.runtime.cpu.native.machine import DOUBLE, INT, WORD_BYTES, c_address, c_function

TYPE = HEADER_WORDS - 1
LENGTH, ITEMS = HEADER_WORDS, tuple.__basicsize__ // WORD_BYTES
"""Of a tuple. From Python 3.14, its hash lies between them."""
LIST_ITEMS = LENGTH + 1
"""The address of a list's items."""
DATA, RANK, SHAPE, STRIDES, BASE, DESCRIPTOR, FLAGS = range(HEADER_WORDS, HEADER_WORDS + 7)
"""Of an array. NumPy's ABI fixes them. The rank and the flags take the low half of their words."""
LOW_HALF = (1 << 32) - 1

NONE = c_address("_Py_NoneStruct")
BOOL_TYPE = c_address("PyBool_Type")
INT_TYPE = c_address("PyLong_Type")
FLOAT_TYPE = c_address("PyFloat_Type")
COMPLEX_TYPE = c_address("PyComplex_Type")
TUPLE_TYPE = c_address("PyTuple_Type")
LIST_TYPE = c_address("PyList_Type")

add_reference = c_function("Py_IncRef")
drop_reference = c_function("Py_DecRef")
pending_error = c_function("PyErr_Occurred")
no_memory = c_function("PyErr_NoMemory")
is_subtype = c_function("PyType_IsSubtype", INT)
is_true = c_function("PyObject_IsTrue", INT)
call_object = c_function("PyObject_Vectorcall")
new_integer = c_function("PyLong_FromLongLong")
as_integer = c_function("PyLong_AsLong")
"""For a number as large as an address, `PyLong_AsLongLong` goes by way of an array of bytes."""
as_real = c_function("PyFloat_AsDouble", DOUBLE)
new_tuple = c_function("PyTuple_New")


def record_of(self: Word) -> Word:
    """What `routines.builtin` has bound a function to."""
    return as_integer(self[ITEMS])


def another(value: Word) -> Word:
    """A new reference."""
    add_reference(value)
    return value


def is_a(value: Word, base: Word) -> Word:
    return value[TYPE] == base or is_subtype(value[TYPE], base)
