"""The summary of the binary level: each cause in full, and what is grouped under it in a line each."""

from collections import Counter
from collections.abc import Iterator

from vestigia_nix.report.encoding import counted
from vestigia_nix.report.model import Json, Report
from vestigia_nix.report.wording import ASIDES, by_cause, position

_MOST_LISTED = 6
_REACH = {"byte": "stays within a cache line", "cache-line": "crosses cache lines", "page": "crosses pages"}


def _named(frame: Json) -> str:
    return f"{frame['function']} ({position(frame)})" if frame["function"] else position(frame)


def _cause(finding: Json) -> Iterator[str]:
    function = f" in {finding['function']}" if finding["function"] else ""
    yield f"{position(finding)}: {finding['kind']}{function}: {finding['message']}"
    if finding["source"]:
        yield f"  {finding['line']:>5} | {finding['source'].strip()}"
    if finding["instruction"]:
        reach = f"; {_REACH[finding['granularity']]}" if finding["granularity"] else ""
        yield f"    at {finding['object']}+{finding['offset']}: {finding['instruction']}{reach}"
    if inlined := [frame["function"] for frame in finding["inlined"] if frame["function"]]:
        yield f"    inlined from {', '.join(inlined)}"
    if callers := finding["callers"]:
        yield f"    called from {' < '.join(map(_named, callers[:4]))}{' < ...' * (len(callers) > 4)}"
    witnesses = finding["seeds"] or [group[0] for group in finding["groups"][:2]]
    differ = (
        f"; {'seeds' if finding['seeds'] else 'runs'} {witnesses[0]} and {witnesses[1]} differ" if witnesses else ""
    )
    yield f"    seen by {' and '.join(finding['instruments'])}{differ}"


def _at_most(rows: list[str], indent: str) -> Iterator[str]:
    yield from (indent + row for row in rows[:_MOST_LISTED])
    if len(rows) > _MOST_LISTED:
        yield f"{indent}and {len(rows) - _MOST_LISTED} more, in the JSON report"


def _consequences(findings: list[Json]) -> Iterator[str]:
    counts = Counter(
        f"{each['kind']} in {_named(each) if each['file'] else each['function'] or each['object']}" for each in findings
    )
    yield f"    with {len(findings)} more of its kind, or that follow from it:"
    yield from _at_most([f"{row}{f', {count} times' * (count > 1)}" for row, count in counts.items()], "      ")


def _coverage(coverage: Json) -> Iterator[str]:
    def shown(instrument: Json) -> str:
        return f"; CPU features: {' '.join(instrument['features'])}" if instrument["features"] else ""

    if taint := coverage.get("taint"):
        yield f"taint: {counted(len(taint['runs']), 'run')}, valgrind {taint['valgrind']}{shown(taint)}"
    if differential := coverage.get("differential"):
        contract = f", contract {coverage['contract']}" if coverage["contract"] else ""
        runs, qemu, cpu = len(differential["runs"]), differential["qemu"], differential["cpu"]
        yield f"differential: {runs} runs, QEMU {qemu}, CPU {cpu}{contract}{shown(differential)}"
        for title, name in (("ran after the mark", "functions"), ("left out, on other threads", "left_out")):
            for holder, all_functions in differential.get(name, {}).items():
                functions = sorted(all_functions, key=lambda function: function.startswith("_"))
                more = f" and {len(functions) - _MOST_LISTED} more" * (len(functions) > _MOST_LISTED)
                yield f"  {title}, in {holder}: {', '.join(functions[:_MOST_LISTED]) or 'code without symbols'}{more}"


def lines(report: Report) -> Iterator[str]:
    details = report.details
    yield from _coverage(report.coverage)
    for name in ("faults", "unrelated", "unsteady", "uncompared"):
        if listed := details.get(name):
            yield f"{ASIDES[name]}:"
            yield from _at_most([f"{_named(each)}: {each['message']}" for each in listed], "  ")
    if accepted := details.get("accepted"):
        yield f"accepted: {len(accepted)}"
    for entry in details.get("stale", []):
        yield f"stale in the accept-list: {entry['kind']} in {entry['function'] or entry['object']}: {entry['code']}"
    if elsewhere := details.get("outside_objects"):
        yield f"left out by --object: {counted(elsewhere, 'leaking instruction')}"

    for cause, consequences in by_cause(report.findings):
        yield ""
        yield from _cause(cause.to_json())
        if consequences:
            yield from _consequences([each.to_json() for each in consequences])
    if report.findings:
        yield ""
