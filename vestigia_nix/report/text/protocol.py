"""A protocol's report as text: each attack as a numbered story, then a line for each query."""

from collections.abc import Iterator

from vestigia_nix.report.protocol import ProtocolReport

_WORDS = {"attack": "ATTACK", "holds": "holds", "undecided": "undecided"}


def lines(report: ProtocolReport) -> Iterator[str]:
    for finding in report.findings:
        yield f"{finding.file}:{finding.line}: attack on {finding.query}"
        steps = finding.attack
        for number, step in enumerate(steps, 1):
            yield f"  {number:>{len(str(len(steps)))}}. {step.text}"
        for message in finding.still_sent:
            yield f"  In spite of the attack, this is still sent: {message}"
        yield ""
    queries = report.queries
    width = min(max((len(query.query) for query in queries), default=0), 60)
    status_width = max((len(query.status) for query in queries), default=0)
    for query in queries:
        yield f"{_WORDS[query.status]:<{status_width}}  {query.query:<{width}}  {query.coverage}"
    for scenario in report.coverage.scenarios or ():
        yield f"scenario {scenario}"
    for assumption in report.coverage.assumptions:
        yield f"assumed: {assumption}"
    if queries:
        yield f"{report.coverage.attacker} attacker; each principal in its own role only; result code {report.code}"
