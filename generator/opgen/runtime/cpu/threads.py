"""How many threads a CPU call may use, the calling thread included."""

import operator
import os
from collections.abc import Callable

MAX_THREADS = 1024

_count: int | None = None
_listeners: list[Callable[[], object]] = []


def get_num_threads() -> int:
    """The number last set; else `OPGEN_NUM_THREADS`; else the cores this process may run on."""
    global _count
    if _count is None:
        _count = _default()
    return _count


def set_num_threads(n: int) -> None:
    """Sets the number of threads for all later CPU calls in this process."""
    global _count
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"set_num_threads takes an integer, not {type(n).__name__}")
    if not 1 <= n <= MAX_THREADS:
        raise ValueError(f"set_num_threads takes a number from 1 to {MAX_THREADS}, not {n}")
    previous, _count = _count, operator.index(n)
    if _count != previous:
        for listener in tuple(_listeners):
            listener()


def on_change(callback: Callable[[], object]) -> None:
    """Has `callback()` called after each change in the number."""
    _listeners.append(callback)


def _default() -> int:
    setting = os.environ.get("OPGEN_NUM_THREADS", "").strip()
    if not setting:
        return min(_usable_cores(), MAX_THREADS)
    if not setting.isdecimal() or not 1 <= int(setting) <= MAX_THREADS:
        raise ValueError(
            f"OPGEN_NUM_THREADS must be a whole number from 1 to {MAX_THREADS}, not {setting!r}"
        )
    return int(setting)


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
