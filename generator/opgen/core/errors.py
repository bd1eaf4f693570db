"""The errors that a bad call raises, before any kernel runs."""


class DTypeError(TypeError):
    """An argument has a dtype, or a Python type, that the op does not take."""


class ShapeError(ValueError):
    """The sizes, axes or attributes of a call do not fit the op's signature or its `require`s."""


class DeviceError(ValueError):
    """The arguments are on different devices, or on one that cannot be used."""
