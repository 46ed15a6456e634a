"""What several recorded runs show together."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from vestigia_nix.constant_time.binary.frames import file_of, functions_at
from vestigia_nix.constant_time.binary.locations import Stack
from vestigia_nix.constant_time.binary.symbols import symbols_of
from vestigia_nix.constant_time.differential.comparable import require_comparable, require_repeat
from vestigia_nix.constant_time.differential.comparison import Comparison, Difference, SiteKey
from vestigia_nix.constant_time.differential.dump import Dump, Header, Kind
from vestigia_nix.constant_time.differential.origins import COUNT, DIGEST, Witness
from vestigia_nix.constant_time.evidence import Evidence, Leak, Scope
from vestigia_nix.constant_time.harness import refuse_unmarked
from vestigia_nix.report.binary import DifferentialCoverage, LeakKind, RecordedRun, Role
from vestigia_nix.report.model import Reason

_LEAK_KINDS: tuple[LeakKind, ...] = ("control", "control", "address", "operand", "outside", "outside")
_FINDING_KINDS = dict(zip(Kind, _LEAK_KINDS, strict=True))
_SAME_SECRET = Reason(
    "same-secret",
    "every run marked the same secret, so the differential had nothing to compare: derive it from a {seed} argument, "
    "or have `check` vary the marked bytes with --mutate, or do without with --only taint",
)


def _is_whole(header: Header) -> bool:
    """A run that was cut short differs from the others everywhere."""
    return header.status is not None and header.status >= 0 and header.secret_marks > 0


def _doubts(header: Header, first: Header) -> Iterator[Reason]:
    yield from header.reasons
    if header.forks:
        yield Reason("forked", "the harness forked, and the differential did not record the child")
    if header.bad_mark:
        yield Reason("bad-mark", "a mark covers memory that is not mapped, or more than a gigabyte")
    if _is_whole(header) and _is_whole(first) and header.mark_sequence != first.mark_sequence:
        yield Reason("marks-differ", "the runs made different sequences of marks, so they do not line up")


class _Weighing:
    def __init__(self, comparison: Comparison, scope: Scope, evidence: Evidence) -> None:
        self._comparison, self._scope, self._evidence = comparison, scope, evidence

    def _stack(self, site: SiteKey) -> Stack:
        return self._comparison.stack_of(site.context, site.place)

    def _leaks(self, difference: Difference, witness: Witness) -> Iterator[Leak]:
        comparison, site = self._comparison, difference.site
        agreeing: dict[tuple[int, int], list[int]] = {}
        for summary, indices in zip(difference.summaries, difference.runs, strict=True):
            agreeing.setdefault((summary[COUNT], summary[DIGEST]), []).extend(indices)
        groups = [[comparison.runs[index].name for index in group] for group in sorted(map(sorted, agreeing.values()))]
        first, second = (comparison.runs[min(difference.runs[index])].seed for index in witness[:2])
        seeds = None if first is None or second is None else (first, second)
        kind, order = _FINDING_KINDS[site.kind], comparison.order.get(site.place)
        yield Leak(kind, self._stack(site), groups, seeds, witness.granularity, order)
        for follower in sorted(comparison.followers.get(site.place, ())) if site.kind == Kind.ADDRESS else ():
            yield Leak(
                kind, comparison.stack_of(site.context, follower), groups, seeds, None, comparison.order.get(follower)
            )

    def weigh_differences(self) -> None:
        comparison, evidence = self._comparison, self._evidence
        differences = list(comparison.differences())
        unsteady = set(comparison.unsteady)
        if comparison.unrecorded:  # With other threads about, how the runtime waits for them is luck.
            unsteady.update(each.site for each in differences if comparison.locate(each.site.place).object.is_runtime)
        has_parted = bool(unsteady) or any(each.witness and each.site.kind <= Kind.TARGET for each in differences)
        for difference in differences:
            # If no branch explains it, an instruction such as a masked load made more accesses by itself.
            witness = difference.witness or (None if has_parted else Witness(0, len(difference.summaries) - 1))
            if witness and difference.site not in unsteady:
                evidence.leaks += self._leaks(difference, witness)

        stacks = [stack for stack in map(self._stack, sorted(unsteady)) if self._scope.covers(stack)]
        if comparison.unrecorded:
            stacks = [stack for stack in stacks if not stack[0].object.is_runtime]
        evidence.notes["unsteady"] = [("differs between two runs with the same secret", stack) for stack in stacks]
        if stacks:
            message = "the control run differs from the run that it repeats, so some instructions could not be compared"
            evidence.reasons.append(Reason("unsteady", message))

    def weigh_downstream(self) -> None:
        leaks = self._evidence.leaks
        origins = {leak.stack[0][:2] for leak in leaks}
        downstream = {
            holder.name: count
            for holder, offsets in self._comparison.by_object(self._comparison.varying).items()
            if self._scope.names(holder) and not (self._comparison.unrecorded and holder.is_runtime)
            if (count := sum((holder, offset) not in origins for offset in offsets))
        }
        self._evidence.downstream = downstream
        if downstream and not any(leak.kind == "control" and self._scope.covers(leak.stack) for leak in leaks):
            message = f"code in {', '.join(downstream)} ran more often with some secrets, for a cause outside the audit"
            self._evidence.reasons.append(Reason("uncompared", message))

    def weigh_partly_read(self) -> None:
        found = {leak.stack for leak in self._evidence.leaks if leak.kind == "outside"}
        stacks = map(self._stack, self._comparison.sites(Kind.PARTLY_OUTSIDE))
        unread = [stack for stack in stacks if self._scope.covers(stack) and stack not in found]
        self._evidence.notes["uncompared"] = [
            ("is outside the contract, with inputs that QEMU hides", stack) for stack in unread
        ]
        if unread:
            message = (
                "instructions outside the contract read flags or 256-bit registers, which QEMU does not show in full; "
                "--cpu Westmere makes most libraries choose 128-bit code"
            )
            self._evidence.reasons.append(Reason("uncompared", message))

    def weigh_coverage(self, coverage: DifferentialCoverage) -> None:
        comparison, scope, reasons = self._comparison, self._scope, self._evidence.reasons
        executed = comparison.by_object(comparison.order)
        for text in scope.objects:
            if not any(text in holder.path for holder in executed):
                reasons.append(Reason("unreached", f"no code of an object that matches {text} ran after the mark"))
        for symbol in scope.must_reach:
            files = ((file_of(holder), offsets) for holder, offsets in executed.items())
            if not any(
                not offsets.isdisjoint(range(start, start + max(size, 1)))
                for elf, offsets in files
                if elf
                for start, size in symbols_of(elf.path).named(symbol)
            ):
                reasons.append(scope.unreached(symbol, "QEMU"))

        elsewhere = {
            holder: offsets
            for holder, offsets in comparison.by_object(comparison.unrecorded).items()
            if scope.names(holder)
        }
        coverage.left_out = {
            holder.name: functions_at(holder, offsets) for holder, offsets in elsewhere.items() if not holder.is_runtime
        }
        if elsewhere:
            reasons.append(
                Reason("unrecorded-thread", "a second thread ran after the mark, and the differential left it out")
            )
        coverage.functions = {
            holder.name: functions_at(holder, offsets)
            for holder, offsets in executed.items()
            if scope.names(holder) and not (comparison.unrecorded and holder.is_runtime)
        }


def differential_evidence(
    declared: Iterable[Dump], designed: Iterable[Dump], controls: Iterable[Dump], scope: Scope
) -> Evidence:
    """The dumps are taken one at a time, so they need not all be in memory."""
    roles: dict[Role, Iterable[Dump]] = {"declared": declared, "designed": designed, "control": controls}
    dumps = ((role, dump) for role, group in roles.items() for dump in group)
    first_role, first = next(dumps)
    header = first.header
    evidence = Evidence("differential", Path(header.program), header.architecture, contract=header.contract)
    evidence.has_public_randomness = header.has_public_randomness
    comparison = None
    runs: list[RecordedRun] = []
    secrets: set[int] = set()
    paths: set[str] = set()
    for role, dump in chain([(first_role, first)], dumps):
        if not dump.header.secret_marks:
            refuse_unmarked(dump.header.status)
        require_comparable(comparison.first if comparison else first, dump)
        if role == "control":
            require_repeat(first, dump)
        elif any(run.name == dump.name for run in runs):
            dump.name += f"#{len(runs) + 1}"
        runs.append(RecordedRun(name=dump.name, role=role, arguments=dump.header.arguments, seed=dump.header.seed))
        evidence.reasons += _doubts(dump.header, header)
        paths.update(mapping.path for mapping in dump.header.mappings)
        if not _is_whole(dump.header):
            continue
        comparison = comparison or Comparison(dump)
        if role != "control":
            comparison.add(dump, is_designed=role == "designed")
            secrets.update([dump.header.secrets] * (role == "declared"))
        elif comparison.first is first:
            comparison.add_control(dump)

    if not evidence.reasons:  # Otherwise the run may have ended before it loaded the object.
        scope.refuse_unmatched(paths)
    features = header.features
    evidence.coverage = coverage = DifferentialCoverage(qemu=header.qemu, cpu=header.cpu, features=features, runs=runs)
    if len(secrets) < 2 and not any(
        reason.kind in ("timeout", "tool-failure", "harness-failed") for reason in evidence.reasons
    ):
        evidence.reasons.append(_SAME_SECRET)
    if comparison and comparison.runs:
        weighing = _Weighing(comparison, scope, evidence)
        if len(secrets) > 1 or any(run.is_designed for run in comparison.runs):
            weighing.weigh_differences()
            weighing.weigh_downstream()
        if header.contract:
            weighing.weigh_partly_read()
        weighing.weigh_coverage(coverage)
    return evidence
