"""The verbs of the binary level, with the rules on their options. The command, Python and Nix all come through here.

Each imports its instrument when it runs, so that none pays for the other.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vestigia_nix import files
from vestigia_nix.constant_time.cpu.choice import names_in, on_cpu
from vestigia_nix.constant_time.harness import Harness, refuse_unmarked
from vestigia_nix.constant_time.judgement import Policy, judge
from vestigia_nix.constant_time.outside_marks import parse_marks
from vestigia_nix.deadline import Deadline
from vestigia_nix.errors import Refused, require_between
from vestigia_nix.report.binary import BinaryCoverage, BinaryReport, Instrument, Randomness
from vestigia_nix.report.model import Reason

if TYPE_CHECKING:
    from vestigia_nix.constant_time.differential.execution import Settings

_INSTRUMENTS: tuple[Instrument, ...] = ("taint", "differential")


def check(
    command: Sequence[str],
    *,
    seeds: int,
    only: Instrument | None,
    mutate: bool,
    secret: Sequence[str] | None,
    public: Sequence[str] | None,
    secret_file: Sequence[Path] | None,
    randomness: Randomness | None,
    cpu: str,
    contract: str | None,
    watch: Path | None,
    timeout: float,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
    **policy_options: Any,
) -> BinaryReport:
    from vestigia_nix.constant_time.check import gather
    from vestigia_nix.constant_time.cpu.merging import on_each_cpu

    require_between("--seeds", seeds, 1, 10_000)
    if only == "taint" and (contract or watch):
        raise Refused("only the differential judges a contract, so --only taint would leave it unchecked")
    if only != "taint" and seeds < 2:
        raise Refused("the differential compares at least two secrets; raise --seeds, or add --only taint")
    policy = Policy.from_options(**policy_options)
    harness = Harness.from_command(command, parse_marks(secret, public, secret_file))
    mutate = mutate or harness.needs_mutation
    settings = replace(_settings(harness, contract, watch, mutate=mutate), randomness=randomness)
    instruments = [each for each in _INSTRUMENTS if only in (None, each)]
    deadline = Deadline(timeout)
    evidence = on_each_cpu(
        names_in(cpu, harness.architecture),
        lambda name: gather(
            on_cpu(harness, name, deadline), seeds, instruments, settings, policy.scope, deadline, on_progress
        ),
    )
    return judge("check", evidence, policy)


def run(
    command: Sequence[str],
    *,
    folder: Path | None,
    keep_only: bool,
    seed: int | None,
    secret: Sequence[str] | None,
    public: Sequence[str] | None,
    secret_file: Sequence[Path] | None,
    randomness: Randomness | None,
    cpu: str,
    timeout: float,
    **policy_options: Any,
) -> BinaryReport:
    from vestigia_nix.constant_time.taint.evidence import taint_evidence
    from vestigia_nix.constant_time.taint.run import file_in, keep
    from vestigia_nix.constant_time.taint.track import TaintSettings, taint

    if keep_only and not folder:
        raise Refused("--keep-only needs --dir, to say where the run is kept")
    if folder:  # If this run is refused, an earlier one must not stand in for it.
        file_in(folder).unlink(missing_ok=True)
    policy = Policy.from_options(**policy_options)
    harness = Harness.from_command(command, parse_marks(secret, public, secret_file))
    deadline = Deadline(timeout)
    harness = on_cpu(harness.seeded(seed).evened_out(), cpu, deadline)
    result = taint(harness, TaintSettings(policy.scope.must_reach, randomness), deadline)
    if folder:
        keep(result, folder)
        files.inputs.add(file_in(folder))  # The report must not replace it.
    if keep_only:
        coverage = BinaryCoverage(architecture=harness.architecture, contract=None)
        return _unjudged(harness, result.reasons, coverage)
    return judge("run", [taint_evidence([result], policy.scope)], policy)


def record(
    command: Sequence[str],
    *,
    dump: Path,
    seed: int | None,
    mutate: bool,
    secret: Sequence[str] | None,
    public: Sequence[str] | None,
    secret_file: Sequence[Path] | None,
    randomness: Randomness | None,
    cpu: str,
    contract: str | None,
    watch: Path | None,
    save_publics: Path | None,
    publics: Path | None,
    timeout: float,
) -> BinaryReport:
    from vestigia_nix.constant_time.differential.publics import Publics
    from vestigia_nix.constant_time.differential.record import record

    if mutate and seed is None:
        raise Refused("--mutate needs --seed: run 1 keeps the harness's own secret, and each other run gets its own")
    if publics and save_publics:
        raise Refused("the first run takes --save-publics and the others --publics, but no run takes both")
    harness = Harness.from_command(command, parse_marks(secret, public, secret_file))
    mutate = mutate or (harness.needs_mutation and seed is not None)
    deadline = Deadline(timeout)
    harness = on_cpu(harness.seeded(seed).evened_out(), cpu, deadline)
    settings = replace(_settings(harness, contract, watch, mutate=mutate and seed != 1), randomness=randomness)
    given = Publics.load(publics) if publics else None
    recording = record(harness, settings, deadline, given)
    header = recording.dump.header
    if not header.secret_marks:
        refuse_unmarked(header.status, recording.complaints)
    recording.dump.save(dump)
    if save_publics:
        recording.publics.save(save_publics)
    coverage = BinaryCoverage(
        architecture=header.architecture, contract=header.contract, qemu=header.qemu, cpu=header.cpu
    )
    return _unjudged(harness, header.reasons, coverage)


def _unjudged(harness: Harness, reasons: list[Reason], coverage: BinaryCoverage) -> BinaryReport:
    """Says only whether a run got to its end."""
    return BinaryReport(kind="record", subject=harness.path.name, findings=[], reasons=reasons, coverage=coverage)


def read(paths: Sequence[Path], *, timeout: float, **policy_options: Any) -> BinaryReport:
    from vestigia_nix.constant_time.taint.evidence import taint_evidence
    from vestigia_nix.constant_time.taint.run import load

    policy = Policy.from_options(**policy_options)
    with Deadline(timeout).interrupting():
        return judge("read", [taint_evidence([load(path) for path in paths], policy.scope)], policy)


def diff(
    dumps: Sequence[Path], *, controls: Sequence[Path], designed: Sequence[Path], timeout: float, **policy_options: Any
) -> BinaryReport:
    from vestigia_nix.constant_time.differential.dump import Dump
    from vestigia_nix.constant_time.differential.evidence import differential_evidence

    if len(dumps) + len(designed) < 2:
        raise Refused("a comparison needs at least two dumps")
    policy = Policy.from_options(**policy_options)
    with Deadline(timeout).interrupting():
        declared, unusual, repeats = (map(Dump.load, paths) for paths in (dumps, designed, controls))
        return judge("diff", [differential_evidence(declared, unusual, repeats, policy.scope, has_taint=False)], policy)


def combine(
    *, kept: Sequence[Path], dumps: Sequence[Path], controls: Sequence[Path], timeout: float, **policy_options: Any
) -> BinaryReport:
    from vestigia_nix.constant_time.combine import gather

    if not kept and not dumps:
        raise Refused("there is nothing to combine; give --kept, --dump or both")
    policy = Policy.from_options(**policy_options)
    with Deadline(timeout).interrupting():
        return judge("check", gather(kept, dumps, controls, policy.scope), policy)


def watch(command: Sequence[str], *, contract: str, out: Path, cpu: str, timeout: float) -> str:
    """Writes the list, and returns a line that sums it up."""
    from vestigia_nix.constant_time.differential.contract_server import ContractServer
    from vestigia_nix.constant_time.differential.execution import Settings
    from vestigia_nix.constant_time.differential.watch import write_watch

    deadline = Deadline(timeout)
    harness = on_cpu(Harness.from_command(command).seeded(1), cpu, deadline)
    count = write_watch(
        harness, ContractServer(contract, harness.architecture), Settings(confirms_reads=False), deadline, out
    )
    return f"{harness.path.name}: {count:,} instructions are outside {contract}"


def _settings(harness: Harness, contract: str | None, watch: Path | None, *, mutate: bool) -> "Settings":
    from vestigia_nix.constant_time.differential.execution import Settings

    if watch:
        from vestigia_nix.constant_time.differential.watch import read_watch

        return Settings(read_watch(watch, contract, harness.architecture), mutate)
    if contract:
        from vestigia_nix.constant_time.differential.contract_server import ContractServer

        return Settings(ContractServer(contract, harness.architecture), mutate)
    return Settings(None, mutate)
