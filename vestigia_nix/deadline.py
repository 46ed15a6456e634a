"""The one time-out, which waits for programs and our own work both count against."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from vestigia_nix.errors import VestigiaError, require_between

_may_interrupt = False


class OutOfTime(VestigiaError):
    """The time-out passed."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        require_between("--timeout", seconds, 0.001, 10_000_000)
        self.seconds = seconds
        self._end = time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    def expire(self, *_: object) -> None:
        raise OutOfTime(f"no result within {self.seconds:g} s; raise --timeout")

    @contextmanager
    def interrupting(self) -> Iterator[None]:
        """Raises OutOfTime in the block when the time is up, even in the middle of one long step.

        That takes a signal, so in a process that is not ours it does nothing, and the block must watch `left`.
        """
        if not _may_interrupt:
            yield
            return
        signal.signal(signal.SIGALRM, self.expire)
        try:
            signal.setitimer(signal.ITIMER_REAL, max(self.left, 1e-6))  # Zero would switch the timer off.
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def allow_interrupts() -> None:
    global _may_interrupt  # noqa: PLW0603
    _may_interrupt = True
