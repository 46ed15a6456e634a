"""What several recorded runs show together."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from vestigia_nix.constant_time.binary.frames import file_of, functions_at, symbol_at
from vestigia_nix.constant_time.binary.locations import Location
from vestigia_nix.constant_time.binary.symbols import symbols_of
from vestigia_nix.constant_time.differential.causality import Experiment
from vestigia_nix.constant_time.differential.comparable import require_comparable, require_repeat
from vestigia_nix.constant_time.differential.comparison import Comparison
from vestigia_nix.constant_time.differential.dump import Dump, Kind
from vestigia_nix.constant_time.differential.marks import Marks
from vestigia_nix.constant_time.evidence import Evidence, Scope
from vestigia_nix.constant_time.harness import refuse_unmarked
from vestigia_nix.constant_time.outside_marks import unused_marks
from vestigia_nix.report.binary import DifferentialCoverage, RecordedRun, Role
from vestigia_nix.report.model import Reason

_SAME_SECRET = Reason(
    "same-secret",
    "every run marked the same secret, so the differential had nothing to compare: derive it from a {seed} argument, "
    "or have `check` vary the marked bytes with --mutate, or do without with --only taint",
)


def _doubts(dump: Dump, first: Dump) -> Iterator[Reason]:
    header = dump.header
    yield from header.reasons
    if header.forks:
        yield Reason("forked", "the harness forked, and the differential did not record the child")
    if header.has_unmarked_transfer:
        message = "part of a secret file was not marked, since it came by other means than read or a readable mmap"
        yield Reason("unused-mark", message)
    if header.bad_mark:
        yield Reason("bad-mark", "a mark covers unmapped memory, a shared mapping of a file, or over a gigabyte")
    if dump.is_whole and first.is_whole and header.mark_sequence != first.header.mark_sequence:
        yield Reason("marks-differ", "the runs made different sequences of marks, so they do not line up")


def _weigh_partly_read(comparison: Comparison, scope: Scope, evidence: Evidence) -> None:
    found = {leak.stack for leak in evidence.leaks if leak.kind == "outside"}
    stacks = map(comparison.stack_at, comparison.sites(Kind.PARTLY_OUTSIDE))
    unread = [stack for stack in stacks if scope.covers(stack) and stack not in found]
    evidence.notes["uncompared"] = [("is outside the contract, with inputs that QEMU hides", stack) for stack in unread]
    if unread:
        message = (
            "instructions outside the contract read flags or 256-bit registers, which QEMU does not show in full; "
            "--cpu Westmere makes most libraries choose 128-bit code"
        )
        evidence.reasons.append(Reason("uncompared", message))


def _functions_at(places: Iterable[Location]) -> str:
    return ", ".join(sorted({symbol_at(each.object, each.offset) or each.object.name for each in places})[:5])


def _hidden_masks(comparison: Comparison, scope: Scope, evidence: Evidence) -> Iterator[Reason]:
    found = {leak.stack for leak in evidence.leaks}
    stacks = map(comparison.stack_at, comparison.sites(Kind.HIDDEN_MASK))
    if places := {stack[0] for stack in stacks if scope.covers(stack) and stack not in found}:
        message = f"QEMU hides half of the mask of a 256-bit load in {_functions_at(places)}"
        yield Reason("uncompared", f"{message}; let taint run too")


def _reached_by_one_run(comparison: Comparison, scope: Scope) -> Iterator[Reason]:
    """Accepting a secret branch does not accept what its arms do, and one run of an arm shows nothing about that."""
    stacks = (comparison.stack_at(site) for site in comparison.in_one_run() if site.kind != Kind.TARGET)
    places = {stack[0] for stack in stacks if scope.covers(stack) and not stack[0].object.is_runtime}
    if places:
        message = f"behind an accepted branch, only one run reached code in {_functions_at(places)}"
        yield Reason("uncompared", f"{message}, so it was compared with nothing; add runs, or let taint run too")


def _weigh_coverage(comparison: Comparison, scope: Scope, coverage: DifferentialCoverage) -> Iterator[Reason]:
    executed = comparison.by_object(comparison.order)
    for text in scope.objects:
        if not any(text in elf_object.path for elf_object in executed):
            yield Reason("unreached", f"no code of an object that matches {text} ran after the mark")
    for symbol in scope.must_reach:
        files = ((file_of(elf_object), offsets) for elf_object, offsets in executed.items())
        if not any(
            not offsets.isdisjoint(range(start, start + max(size, 1)))
            for elf, offsets in files
            if elf
            for start, size in symbols_of(elf.path).named(symbol)
        ):
            yield scope.unreached(symbol, "QEMU")
    coverage.functions = {
        elf_object.name: functions_at(elf_object, offsets)
        for elf_object, offsets in executed.items()
        if scope.names(elf_object) and not (comparison.unrecorded and elf_object.is_runtime)
    }

    # Only a dump of version 1 leaves threads out.
    elsewhere = {
        each: offsets for each, offsets in comparison.by_object(comparison.unrecorded).items() if scope.names(each)
    }
    coverage.left_out = {
        each.name: functions_at(each, offsets) for each, offsets in elsewhere.items() if not each.is_runtime
    }
    if elsewhere:
        yield Reason("unrecorded-thread", "a second thread ran after the mark, and these old dumps left it out")


def differential_evidence(
    declared: Iterable[Dump], designed: Iterable[Dump], controls: Iterable[Dump], scope: Scope, *, has_taint: bool
) -> Evidence:
    """The dumps are taken one at a time, so they need not all be in memory.

    Taint judges the marks if it runs too, and audits one that never varies as well as any other.
    """
    roles: dict[Role, Iterable[Dump]] = {"declared": declared, "designed": designed, "control": controls}
    dumps = ((role, dump) for role, group in roles.items() for dump in group)
    first_role, first = next(dumps)
    header = first.header
    evidence = Evidence("differential", Path(header.program), header.architecture, contract=header.contract)
    evidence.has_public_randomness = header.has_public_randomness
    evidence.digest = header.digest
    evidence.builds = {Path(each.path).name: each.digest for each in header.mappings if each.digest}
    experiment, has_hidden_mask = None, False
    runs: list[RecordedRun] = []
    secrets: set[int] = set()
    names: set[str] = set()
    paths: set[str] = set()
    outside_marks, marks = [], Marks()
    for role, dump in chain([(first_role, first)], dumps):
        if not dump.header.secret_marks:
            refuse_unmarked(dump.header.status)
        require_comparable(experiment.runs.first if experiment else first, dump)
        if role == "control":
            require_repeat(first, dump)
        elif dump.name in names:
            dump.name += f"#{len(runs) + 1}"
        has_hidden_mask |= dump.header.has_hidden_mask
        names.add(dump.name)
        runs.append(RecordedRun(name=dump.name, role=role, arguments=dump.header.arguments, seed=dump.header.seed))
        evidence.reasons += _doubts(dump, first)
        outside_marks.append(dump.header.outside_marks)
        paths.update(mapping.path for mapping in dump.header.mappings)
        if not dump.is_whole:
            continue
        experiment = experiment or Experiment(dump)
        if role != "control":
            experiment.add(dump, is_designed=role == "designed")
        elif experiment.runs.first is first:
            experiment.runs.add_control(dump)
        marks.add(dump, is_declared=role == "declared")
        if role == "declared":
            secrets.add(dump.header.secrets)

    if not evidence.reasons:  # Otherwise the run may have ended before it loaded the object.
        scope.refuse_unmatched(paths)
    features = header.features
    evidence.coverage = coverage = DifferentialCoverage(qemu=header.qemu, cpu=header.cpu, features=features, runs=runs)
    coverage.outside_marks = list(header.outside_marks) or None
    coverage.without_debug_information = header.without_debug_information or None
    evidence.reasons += unused_marks(outside_marks)
    if len(secrets) < 2 and not any(
        reason.kind in ("timeout", "tool-failure", "harness-failed") for reason in evidence.reasons
    ):
        evidence.reasons.append(_SAME_SECRET)
    if experiment and experiment.runs.runs:
        if not has_taint and not evidence.reasons:  # A run that ended early might have gone on to read them.
            evidence.reasons += marks.doubts(experiment.runs)
        if len(secrets) > 1 or any(run.is_designed for run in experiment.runs.runs):
            experiment.weigh(scope, evidence)
        if not has_taint and any(leak.kind == "control" for leak in evidence.leaks):
            evidence.reasons_if_accepted += _reached_by_one_run(experiment.runs, scope)
        if not has_taint and has_hidden_mask:
            evidence.reasons += _hidden_masks(experiment.runs, scope, evidence)
        if header.contract:
            _weigh_partly_read(experiment.runs, scope, evidence)
        evidence.reasons += _weigh_coverage(experiment.runs, scope, coverage)
    return evidence
