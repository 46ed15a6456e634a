"""Finds and runs outside programs. No other module starts a process, and no child outlives us."""

import atexit
import fcntl
import gc
import os
import resource
import select
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from vestigia_nix import deadline
from vestigia_nix.architectures import ARCHITECTURES
from vestigia_nix.errors import MissingTool, ToolFailure

Item = TypeVar("Item")
Result = TypeVar("Result")
Command = Sequence[str | os.PathLike[str]]

_LONGEST_POLL = 2**31 - 1  # Milliseconds.


class Tool(NamedTuple):
    variable: str
    programs: tuple[str, ...]
    purpose: str
    remedy: str


_QEMU_REMEDY = "install QEMU 10.1 or later built with --enable-plugins, or use the Nix package"
TOOLS = {
    "valgrind": Tool("VESTIGIA_VALGRIND", ("valgrind",), "taint", "install the package valgrind"),
    **{
        each.qemu: Tool(each.variable("QEMU"), (each.qemu,), f"running a harness for {each.name}", _QEMU_REMEDY)
        for each in ARCHITECTURES.values()
    },
    "cc": Tool("VESTIGIA_CC", ("cc", "gcc", "clang"), "building the instruments", "install the package gcc"),
    **{
        f"cc-{each.name}": Tool(
            each.variable("CC"),
            (f"{each.debian_triple}-gcc", f"{each.nixpkgs_triple}-gcc"),
            f"taint on {each.name} from another architecture",
            f"install the package gcc-{each.debian_triple.replace('_', '-')}",
        )
        for each in ARCHITECTURES.values()
    },
    "pkg-config": Tool(
        "VESTIGIA_PKG_CONFIG",
        ("pkg-config",),
        "building the QEMU plugin",
        "install the packages pkg-config and libglib2.0-dev",
    ),
    "addr2line": Tool("VESTIGIA_ADDR2LINE", ("addr2line",), "source lines of findings", "install the package binutils"),
    "c++filt": Tool("VESTIGIA_CXXFILT", ("c++filt",), "C++ and Rust names", "install the package binutils"),
    "clang": Tool(
        "VESTIGIA_CLANG",
        ("clang", *(f"clang-{version}" for version in range(23, 14, -1))),
        "proving laws",
        "install clang 15 or later with its sanitizer runtime (Debian: clang-19 libclang-rt-19-dev)",
    ),
}


def find(name: str) -> Path:
    """The program that the tool's variable names, else the first of its names on PATH."""
    tool = TOOLS[name]
    chosen = os.environ.get(tool.variable)
    for program in [chosen] if chosen else tool.programs:
        if found := shutil.which(program):
            return Path(found).absolute()
    if chosen:
        raise MissingTool(f"{tool.variable} names {chosen}, which is not a program")
    raise MissingTool(f"{name} is needed for {tool.purpose} and is not on PATH: {tool.remedy}, or set {tool.variable}")


def cores() -> int:
    return len(os.sched_getaffinity(0))


class Child:
    """A running program, in a process group of its own."""

    def __init__(self, process: subprocess.Popen[Any]) -> None:
        self.process = process
        self.ended, writer = os.pipe()  # Readable once it exits, so that waiting needs no polling.
        threading.Thread(target=self._announce_exit, args=(writer,), daemon=True).start()

    def _announce_exit(self, writer: int) -> None:
        with suppress(OSError), os.fdopen(writer, "wb", buffering=0) as pipe:
            os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WNOWAIT)
            pipe.write(b".")

    def wait(self, timeout: float | None) -> int | None:
        """Its exit status, negative for a signal, or None if it is still running."""
        watcher = select.poll()  # Unlike select(), it takes the high descriptors of a caller that has many.
        watcher.register(self.ended, select.POLLIN)
        if not watcher.poll(None if timeout is None else min(max(timeout, 0) * 1000, _LONGEST_POLL)):
            return None
        self.kill()  # Whatever it forked, while its unreaped pid still names the group.
        return self.process.wait()

    def kill(self) -> None:
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)


@contextmanager
def _lifeline(group: int) -> Iterator[None]:
    """A pipe that has the kernel kill a process group when either end closes, as it does even if we are killed."""
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb"), os.fdopen(writer, "wb"):
        with suppress(ProcessLookupError):
            for end in (reader, writer):
                fcntl.fcntl(end, fcntl.F_SETOWN, -group)
                fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
        yield


_children: set[Child] = set()
_stopping = False
_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def started(command: Command, **options: Any) -> Iterator[Child]:
    """Ties a child's life to a block. The options are Popen's; streams that they omit are closed off."""
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | options
    child = Child(subprocess.Popen(command, start_new_session=True, **options))
    _children.add(child)
    try:
        if _stopping:
            raise KeyboardInterrupt
        with _lifeline(child.process.pid):
            yield child
    finally:
        child.kill()
        child.process.wait()
        _children.discard(child)
        os.close(child.ended)


class Finished(NamedTuple):
    status: int | None  # None after a time-out, negative for a signal.
    stdout: bytes
    stderr: bytes


def run(command: Command, *, timeout: float | None, stdin: bytes = b"", **options: Any) -> Finished:
    """Runs a program to its end, or to the time-out, and collects its output."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        with started(command, **{"stdin": given, "stdout": out, "stderr": err} | options) as child:
            status = child.wait(timeout)
        return Finished(status, _written_to(out), _written_to(err))


def _written_to(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    return stream.read()


def kill_children() -> None:
    for child in list(_children):
        child.kill()


@cache
def adopt_strays() -> None:
    """Makes us the parent of whatever a child leaves behind, even in a session of its own, and kills it at our exit."""
    import ctypes

    def kill_strays() -> None:
        listing = Path(f"/proc/self/task/{os.getpid()}/children")
        while listing.exists() and (strays := listing.read_text().split()):
            for pid in map(int, strays):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    atexit.register(kill_strays)


def own_this_process() -> None:
    """Sets up a process that exists only for our work. Nothing else may touch signals or limits.

    From here on Ctrl-C, a hang-up and a termination kill the children of every thread, then unwind.
    """

    def stop(number: int, _frame: object) -> None:
        global _stopping  # noqa: PLW0603
        _stopping = True
        kill_children()
        raise SystemExit(128 + number)

    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If our parent ignored it, every child would seem to exit with 0.
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    deadline.allow_interrupts()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A harness's core file would hold its secrets.
    # Our data has few cycles, and collecting at the default pace costs large inputs a third of their time.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)


def in_processes(
    function: Callable[[Item], Result], items: Sequence[Item], *, workers: int | None = None
) -> Generator[tuple[int, Result], None, None]:
    """Calls `function` on each item in a forked worker, and yields (index, result) as each ends.

    A worker's exception is raised here. Closing the generator kills the workers that still run.
    """
    from multiprocessing import get_context
    from multiprocessing.connection import Connection, wait

    def leave(number: int, _frame: object) -> None:
        kill_children()
        os._exit(128 + number)  # An exception could land in a solver's destructor, which would print it.

    def work(item: Item, answer: Connection) -> None:
        _children.clear()
        for number in _STOP_SIGNALS:
            signal.signal(number, leave)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        try:
            answer.send((function(item), None))
        except Exception as error:
            answer.send((None, error))

    context = get_context("fork")
    waiting = list(enumerate(items))[::-1]
    running: dict[Any, tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < (workers or cores()):
                index, item = waiting.pop()
                receiver, sender = context.Pipe(duplex=False)
                worker = context.Process(target=work, args=(item, sender), daemon=False)
                # A new worker has our handler, whose exception it would print, until it has installed its own.
                earlier = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
                try:
                    worker.start()
                    running[receiver] = index, worker
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, earlier)
                sender.close()
            ready: Any = wait(list(running))[0]
            try:
                result, error = ready.recv()
            except EOFError:
                raise ToolFailure("a worker process was killed; the machine may have run out of memory") from None
            index, worker = running.pop(ready)
            worker.join()
            ready.close()
            if error:
                raise error
            yield index, result
    finally:
        for _, worker in running.values():
            worker.terminate()  # Lets it stop its own children, unless it is deep in a solver.
        for _, worker in running.values():
            worker.join(0.05)
            worker.kill()
            worker.join()
