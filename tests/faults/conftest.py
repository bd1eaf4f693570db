"""Faults are real: they happen to a child process, which the test then looks after."""

import ctypes
import os
import pickle
import resource
import signal
import sys
import warnings
from types import SimpleNamespace

import pytest

CHANGES = {"os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.utime"}


class Child:
    """Runs a function in a forked process."""

    def __init__(self, function):
        self._pipe, theirs = os.pipe()
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.pid = os.fork()
        if self.pid == 0:
            try:
                try:
                    outcome = function()
                except Exception as error:
                    outcome = error
                os.write(theirs, pickle.dumps(outcome))
            finally:
                os._exit(0)
        os.close(theirs)

    def outcome(self):
        """What the function returned or raised, or the signal that killed it."""
        with open(self._pipe, "rb") as pipe:
            sent = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return signal.Signals(-status) if status else pickle.loads(sent)


def die_at(step):
    """Kills this process just before its nth change to the file system."""

    def audit(event, arguments):
        nonlocal step
        if event in CHANGES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            step -= 1
            if step < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(audit)


def fill_disk(room, *, fatal=False):
    """No file can grow past `room` bytes. A write that tries fails or, if `fatal`, kills."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


def obey_permissions():
    """Root gives up its capabilities, and so its right to write to what is read-only."""
    if os.geteuid() == 0:
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0


@pytest.fixture
def faults():
    return SimpleNamespace(
        Child=Child, die_at=die_at, fill_disk=fill_disk, obey_permissions=obey_permissions
    )
