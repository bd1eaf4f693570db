"""A process that runs the functions that it is sent, and can be frozen between them."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
_PATIENCE = 600
"""Seconds after which a worker that has not answered is taken to hang."""


class Worker:
    """It starts when it is first asked, and again if it has died."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, function: Callable[..., Any], *arguments: Any) -> None:
        if self._process is None:
            self._start()
        self._process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):  # `answer` tells of it.
            self.connection.send((function, arguments))

    def answer(self, patience: float = _PATIENCE) -> Any:
        """What the function returned. The worker is then frozen, so its threads cannot spin."""
        if not self.connection.poll(patience):
            self.close()
            raise ChildProcessError(f"its process gave no answer in {_PATIENCE} seconds")
        try:
            result = self.connection.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            self.close()
            raise ChildProcessError(f"its process ended with status {status}") from None
        self._process.send_signal(signal.SIGSTOP)
        return result

    @contextlib.contextmanager
    def in_real_time(self) -> Iterator[None]:
        """No ordinary process can take a core from its threads."""
        self._schedule(os.SCHED_RR, 1)
        try:
            yield
        finally:
            self._schedule(os.SCHED_OTHER, 0)

    def close(self) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self.connection.close()
            self._process = None

    def _start(self) -> None:
        self.connection, theirs = Pipe()
        # In a group of its own, the system hangs up a frozen worker whose parent is killed.
        self._process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(theirs.fileno())],
            cwd=ROOT,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            process_group=0,
        )
        theirs.close()

    def _schedule(self, policy: int, priority: int) -> None:
        if self._process is not None:
            for thread in Path(f"/proc/{self._process.pid}/task").glob("*"):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setscheduler(int(thread.name), policy, os.sched_param(priority))


@contextlib.contextmanager
def ahead_of_workers() -> Iterator[None]:
    """Or the spinning threads of one in real time would keep this process from freezing it."""
    os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(2))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def first_answer(workers: Iterable[Worker]) -> tuple[Worker, Any]:
    """Of workers that have all been asked. One that died answers with a `ChildProcessError`."""
    waiting = {worker.connection: worker for worker in workers}
    worker = waiting[next(iter(wait(waiting, _PATIENCE) or waiting))]
    try:
        return worker, worker.answer(0)
    except ChildProcessError as error:
        return worker, error


def _serve(connection: Connection) -> None:
    with contextlib.suppress(EOFError):
        while True:
            function, arguments = connection.recv()
            connection.send(function(*arguments))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
