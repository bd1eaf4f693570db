"""The checked IR that each op ships with."""

from weakref import WeakKeyDictionary

from opgen.ir.op import Op
from opgen.ir.serialize import loads
from opgen.runtime.kernels import IR_FILE, Package
from opgen.runtime.op import Operator

_loaded: WeakKeyDictionary[Package, Op] = WeakKeyDictionary()


def definition(operator: Operator) -> Op:
    package = operator.package
    if package not in _loaded:
        _loaded[package] = loads(package.text(IR_FILE))
    return _loaded[package]
