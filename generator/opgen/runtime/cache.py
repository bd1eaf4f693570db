"""The compile cache: compiled code on disk, addressed by all that it was made from."""

import contextlib
import gc
import hashlib
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import opgen.core

lock = threading.RLock()
"""Held to compile or to load. A fork waits for it, so no child inherits LLVM in mid-step."""
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

_SOURCE_FOLDERS = (Path(opgen.core.__file__).parent, Path(__file__).parent)
_LIBRARIES = ("llvmlite-", "numba-", "numba_cuda-", "numpy-", "nvidia_nvvm-")
_CLOCK_TICK_NS = 10_000_000
"""File times come from a clock that can lag by this much."""
_SEAL_BYTES = hashlib.sha256().digest_size
_DEFAULT_MIB = 256
_SHARES = 16
"""Entries whose names begin with the same digit share that part of the limit among them."""
_OURS = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{16})?")
"""An entry, or a draft of one."""
_USE_TICK_SECONDS = 3600
"""A read renews an entry's time only after this long, so that most reads write nothing."""


def fetch(recipe: Sequence[str], build: Callable[[], bytes], tools: tuple[Path, ...] = ()) -> bytes:
    """What `build` returns, from the disk if it has run before with the same `recipe`.

    The recipe need not mention the core, the runtime or the libraries that compile. `tools` are
    the folders of any other sources that `build` runs.
    """
    sources, limit = (*_SOURCE_FOLDERS, *tools), _limit()
    with lock:
        environment, folder = _environment(sources), _private_folder()
        if environment is None or folder is None:
            return _without_collecting(build)
        entry = folder / hashlib.sha256(repr((environment, *recipe)).encode()).hexdigest()
        code = _read(entry)
        if code is None:
            code = _without_collecting(build)
            # Building imports the compiler, perhaps from files newer than those in the address.
            if _sources_are_as_imported(sources):
                _write(entry, code)
                _trim(entry, limit // _SHARES)
        return code


def _without_collecting(build: Callable[[], bytes]) -> bytes:
    """A compiler makes so many objects that the collector would scan the whole heap for them."""
    if not gc.isenabled():
        return build()
    gc.disable()
    try:
        return build()
    finally:
        gc.enable()


@cache
def _environment(folders: tuple[Path, ...]) -> str | None:
    """A digest of what every entry depends on, or None if the files no longer tell what runs."""
    digest = hashlib.sha256(repr((sys.version, _library_versions(), _numba_settings())).encode())
    for path in _sources(folders):
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest() if _sources_are_as_imported(folders) else None


def _sources(folders: Sequence[Path]) -> list[Path]:
    modules = [path for folder in folders for path in folder.rglob("*.py")]
    return sorted(modules + [path for folder in folders for path in folder.glob("*/*.jinja")])


def _sources_are_as_imported(folders: Sequence[Path]) -> bool:
    newest = max(path.stat().st_ctime_ns for path in _sources(folders))
    return newest < opgen.core.LOADED_AT_NS - _CLOCK_TICK_NS


def _library_versions() -> list[str]:
    """The names of the metadata folders: importing `importlib.metadata` costs more than a load."""
    versions = []
    for folder in sys.path:
        with contextlib.suppress(OSError):
            versions += sorted(name for name in os.listdir(folder) if name.startswith(_LIBRARIES))
    return list(dict.fromkeys(versions))


def _numba_settings() -> list[tuple[str, str]]:
    return sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))


def _limit() -> int:
    """In bytes."""
    setting = os.environ.get("OPGEN_CACHE_MIB", "").strip() or str(_DEFAULT_MIB)
    if not setting.isdecimal():
        raise ValueError(f"OPGEN_CACHE_MIB must be a whole number of MiB, not {setting!r}")
    return int(setting) << 20


def _private_folder() -> Path | None:
    """Entries are run as code, so a folder that someone else could write to is not used."""
    root = os.environ.get("OPGEN_CACHE_DIR")
    if not root:
        import platformdirs

        root = platformdirs.user_cache_dir("opgen")
    folder = Path(root, f"kernels-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    return folder if status.st_uid == os.getuid() and not status.st_mode & 0o022 else None


def _seal(entry: Path, code: bytes) -> bytes:
    return hashlib.sha256(entry.name.encode() + code).digest()


def _read(entry: Path) -> bytes | None:
    try:
        content = entry.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        if time.time() - entry.stat().st_mtime > _USE_TICK_SECONDS:
            os.utime(entry)
    seal, code = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
    return code if seal == _seal(entry, code) else None


def _write(entry: Path, code: bytes) -> None:
    draft = entry.with_suffix(f".{os.urandom(8).hex()}")
    try:
        draft.write_bytes(_seal(entry, code) + code)
        draft.replace(entry)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def _trim(entry: Path, room: int) -> None:
    """Removes from the entry's share what was used longest ago. Others may be doing the same."""
    files = []
    with contextlib.suppress(OSError), os.scandir(entry.parent) as listing:
        for file in listing:
            if file.name[0] == entry.name[0] and _OURS.fullmatch(file.name):
                with contextlib.suppress(OSError):
                    files.append((file.stat().st_mtime_ns, file.stat().st_size, file.path))
    for _, size, path in sorted(files, reverse=True):
        if size <= room:
            room -= size
            continue
        with contextlib.suppress(OSError):
            os.unlink(path)
