"""The Python interface. Each function takes the options of its verb as keywords, and returns the typed report.

What the command refuses with status 2 raises `Refused`. Each call works in a process of its own, so calls may come
from any number of threads, and the caller's signals, limits and children are left alone.
"""

from collections.abc import Sequence
from typing import Literal

from vestigia_nix.api.isolation import FileName, in_own_process
from vestigia_nix.report.binary import BinaryReport, Instrument, Randomness
from vestigia_nix.report.law import LawReport
from vestigia_nix.report.model import Expectation
from vestigia_nix.report.protocol import ProtocolReport


def check(
    command: Sequence[str | FileName],
    *,
    seeds: int = 4,
    only: Instrument | None = None,
    mutate: bool = False,
    secret: Sequence[str] = (),
    public: Sequence[str] = (),
    secret_file: Sequence[FileName] = (),
    randomness: Randomness | None = None,
    cpu: str = "max",
    contract: str | None = None,
    watch: FileName | None = None,
    objects: Sequence[str] = (),
    must_reach: Sequence[str] = (),
    accept: FileName | None = None,
    write_accept: FileName | None = None,
    baseline: FileName | None = None,
    baseline_cell: Sequence[str] = (),
    timeout: float = 600,
    expect: Expectation | None = None,
    out: FileName | None = None,
) -> BinaryReport:
    """Audits a harness with both instruments, as in `check(["./harness", "{seed}"], must_reach=["sign"])`."""
    return in_own_process(check, "vestigia_nix.constant_time.verbs", locals())


def verify(
    path: FileName,
    *,
    sessions: int | None = None,
    depth: int | None = None,
    allow_replays: bool = False,
    peers: Literal["any", "fixed"] = "any",
    auto_queries: bool = False,
    timeout: float = 120,
    expect: Expectation | None = None,
    out: FileName | None = None,
) -> ProtocolReport:
    """Finds the attacks on a Verifpal model, or proves that it has none."""
    return in_own_process(verify, "vestigia_nix.protocol.verbs", locals())


def prove(
    path: FileName,
    *sources: FileName,
    defines: Sequence[str] = (),
    includes: Sequence[FileName] = (),
    cflags: Sequence[str] = (),
    compile_commands: FileName | None = None,
    malloc_succeeds: bool = False,
    certificate: FileName | None = None,
    replay: FileName | None = None,
    timeout: float = 120,
    expect: Expectation | None = None,
    out: FileName | None = None,
) -> LawReport:
    """Proves a law in C about the code in `sources`, as in `prove("law.c", "counter.c", defines=["LIMIT=9"])`."""
    return in_own_process(prove, "vestigia_nix.law.verbs", locals())
