"""The summary of the binary level: each cause in full, and what is grouped under it in a line each."""

from collections import Counter
from collections.abc import Iterator

from vestigia_nix.report.binary import BinaryCoverage, BinaryFinding, BinaryReport, Frame
from vestigia_nix.report.encoding import counted
from vestigia_nix.report.grouping import HEADINGS, by_cause

_MOST_LISTED = 6
_FEWEST_CALLERS = 4
_REACH = {"byte": "stays within a cache line", "cache-line": "crosses cache lines", "page": "crosses pages"}


def _named(frame: Frame) -> str:
    return f"{frame.function} ({frame.where})" if frame.function else frame.where


def _shared_length(first: list[str], second: list[str]) -> int:
    differences = (index for index, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(first), len(second)))


def _chains(report: BinaryReport, finding: BinaryFinding) -> Iterator[str]:
    """Each is shown as far as it takes to tell it from the others."""
    new = [chain for chain in finding.chains if not chain.is_known]
    listed = list(map(report.callers_in, new[:_MOST_LISTED])) or [finding.callers]
    chains = [list(map(_named, callers)) for callers in listed]
    known_chains = [list(map(_named, report.callers_in(chain))) for chain in finding.chains if chain.is_known]
    rows = []
    for names in filter(None, chains):
        shared = (_shared_length(names, other) for other in (*chains, *known_chains) if other != names)
        shown = max(_FEWEST_CALLERS, max(shared, default=0) + 1)
        rows.append(" < ".join(names[:shown] + (["..."] if names[shown:] else [])))
    yield from (f"    called from {row}" for row in dict.fromkeys(rows))
    if new[_MOST_LISTED:]:
        yield f"    and by {counted(len(new) - _MOST_LISTED, 'more chain')} of callers, in the JSON report"
    if known := sum(bool(chain.is_known) for chain in finding.chains):
        yield f"    besides {counted(known, 'known chain')} of callers"


def _cause(report: BinaryReport, finding: BinaryFinding) -> Iterator[str]:
    function = f" in {finding.function}" if finding.function else ""
    yield f"{finding.where}: {finding.kind}{function}: {finding.message}"
    if finding.source:
        yield f"  {finding.line:>5} | {finding.source.strip()}"
    if finding.instruction:
        reach = f"; {_REACH[finding.granularity]}" if finding.granularity else ""
        yield f"    at {finding.object}+{finding.offset}: {finding.instruction}{reach}"
    if inlined := [frame.function for frame in finding.inlined if frame.function]:
        yield f"    inlined from {', '.join(inlined)}"
    yield from _chains(report, finding)
    if marks := finding.marks:
        yield f"    the secret comes from {', '.join(map(_named, marks))}"
    if finding.cpus:
        yield f"    with --cpu {' or '.join(finding.cpus)}"
    witnesses = finding.seeds or [group[0] for group in finding.groups[:2]]
    differ = f"; {'seeds' if finding.seeds else 'runs'} {' and '.join(map(str, witnesses))} differ" if witnesses else ""
    yield f"    seen by {' and '.join(finding.instruments)}{differ}"


def _at_most(rows: list[str], indent: str) -> Iterator[str]:
    yield from (indent + row for row in rows[:_MOST_LISTED])
    if len(rows) > _MOST_LISTED:
        yield f"{indent}and {len(rows) - _MOST_LISTED} more, in the JSON report"


def _consequences(findings: list[BinaryFinding]) -> Iterator[str]:
    counts = Counter(
        f"{each.kind} in {_named(each) if each.file else each.function or each.object}" for each in findings
    )
    yield f"    with {len(findings)} more of its kind, or that follow from it:"
    yield from _at_most([f"{row}, {count} times" if count > 1 else row for row, count in counts.items()], "      ")


def _coverage(coverage: BinaryCoverage) -> Iterator[str]:
    def shown(features: list[str] | None) -> str:
        return f"; CPU features: {' '.join(features)}" if features else ""

    if taint := coverage.taint:
        cpu = f", CPU {taint.cpu}" if taint.cpu else ""
        yield f"taint: {counted(len(taint.runs), 'run')}, valgrind {taint.valgrind}{cpu}{shown(taint.features)}"
        if sizes := taint.mark_sizes:
            more = f" and {len(sizes) - _MOST_LISTED} more" if sizes[_MOST_LISTED:] else ""
            yield f"  sizes of the secret marks, in bytes: {', '.join(map(str, sizes[:_MOST_LISTED]))}{more}"
    if differential := coverage.differential:
        contract = f", contract {coverage.contract}" if coverage.contract else ""
        runs, qemu, cpu = len(differential.runs), differential.qemu, differential.cpu
        features = "" if taint and taint.features == differential.features else shown(differential.features)
        yield f"differential: {runs} runs, QEMU {qemu}, CPU {cpu}{contract}{features}"
        lists = {"ran after the mark": differential.functions, "left out, on other threads": differential.left_out}
        for title, by_object in lists.items():
            for name, all_functions in (by_object or {}).items():
                functions = sorted(all_functions, key=lambda function: function.startswith("_"))
                more = f" and {len(functions) - _MOST_LISTED} more" if len(functions) > _MOST_LISTED else ""
                yield f"  {title}, in {name}: {', '.join(functions[:_MOST_LISTED]) or 'code without symbols'}{more}"
    if coverage.cpus:
        yield f"likewise on each other CPU: {' '.join(coverage.cpus[1:])}"
    if (instrument := coverage.taint or coverage.differential) and instrument.outside_marks:
        yield f"marked from outside: {' '.join(instrument.outside_marks)}"
        if names := instrument.without_debug_information:
            yield f"  any inlined call of {', '.join(names)} was not marked; build with -g to learn if there is one"
    if coverage.public_randomness:
        yield "randomness from the system was taken as public; --randomness secret would follow it"


def lines(report: BinaryReport) -> Iterator[str]:
    yield from _coverage(report.coverage)
    for name, listed in report.notes.items():
        if listed:
            yield f"{HEADINGS[name]}:"
            yield from _at_most([f"{_named(each)}: {each.message}" for each in listed], "  ")
    if accepted := report.accepted:
        yield f"accepted: {len(accepted)}"
    if report.in_baseline:
        yield f"in the baseline: {len(report.in_baseline)}"
    for entry in report.stale:
        yield f"stale in the accept-list: {entry.kind} in {entry.function or entry.object}: {entry.code}"
    if elsewhere := report.outside_objects:
        yield f"left out by --object: {counted(elsewhere, 'leaking instruction')}"

    for cause, consequences in by_cause(report.findings):
        yield ""
        yield from _cause(report, cause)
        if consequences:
            yield from _consequences(consequences)
    if report.findings:
        yield ""
