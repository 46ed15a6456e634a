"""What derivations ask about reports. It uses the standard library alone, so that each of them pays little for it."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

LUCK = ("timeout", "tool-failure")
METRICS = ("findings", "reasons", "accepted")
RECAP_LINES = 12  # Nix shows the last 25 lines of a failed log, and a matrix's grid should be among them.


def load(path: str | Path) -> Any:
    return json.loads(Path(path).read_bytes())


def settled(status: str, report: str) -> None:
    """Fails unless a verb reached a result that another builder would reach too."""
    if status not in ("0", "1", "3") or not Path(report).exists():
        sys.exit(f"vestigia ended with status {status} and no verdict")
    if luck := [reason["message"] for reason in load(report)["reasons"] if reason["kind"] in LUCK]:
        sys.exit("\n".join([*luck, "Such a result is never cached. If time ran out, raise `timeout`."]))


def describe(finding: Json) -> str:
    place = ":".join(str(finding[name]) for name in ("file", "line") if finding[name] is not None)
    function = f" in {finding['function']}" if finding.get("function") else ""
    return f"{place or finding.get('object', '?')}: {finding['kind']}{function}: {finding['message']}"


def matches(value: Any, pattern: Any) -> bool:
    """An object asks for some of the fields, and a list of objects for some of the items. The rest must be equal."""
    if isinstance(pattern, dict) and isinstance(value, dict):
        return all(name in value and matches(value[name], part) for name, part in pattern.items())
    if isinstance(pattern, list) and isinstance(value, list) and pattern and isinstance(pattern[0], dict):
        return all(any(matches(item, part) for item in value) for part in pattern)
    return bool(value == pattern)


def complaints(name: str, report: Json, expect: str | list[Json]) -> Iterator[str]:
    findings = report["findings"]
    if isinstance(expect, list):
        missing = [pattern for pattern in expect if not any(matches(finding, pattern) for finding in findings)]
        findings = [finding for finding in findings if not any(matches(finding, pattern) for pattern in expect)]
        if not (missing or findings):
            return
        yield f"{name}: the findings are not the expected ones"
        yield from (f"  missing: {json.dumps(pattern)}" for pattern in missing)
    else:
        got = report["verdict"] if expect in ("pass", "fail") else report["code"]
        if got == expect:
            return
        yield f"{name}: expected {expect}, got {got}"
    yield from (f"  inconclusive: {reason['message']}" for reason in report["reasons"])
    yield from (f"  {describe(finding)}" for finding in sorted(findings, key=lambda each: bool(each.get("cause"))))


def unmet(expectations: str, folder: Path) -> bool:
    """Prints the summary, and then, where a failed log ends, each expectation that was not met."""
    lines = [
        line for each in load(expectations) for line in complaints(each["name"], load(each["report"]), each["expect"])
    ]
    print((folder / "report.txt").read_text(encoding="utf-8"), end="\n" if lines else "")
    for line in lines[:RECAP_LINES]:
        print("".join(character if character.isprintable() else " " for character in line))
    if len(lines) > RECAP_LINES:
        print(f"  and {len(lines) - RECAP_LINES} more lines like these")
    return bool(lines)


def gate(expectations: str, out: str) -> None:
    sys.exit(unmet(expectations, Path(out)))


def hydra(expectations: str, out: str) -> None:
    """Describes the reports in `out` to Hydra, and marks the build as failed where the gate would fail."""
    support = Path(out, "nix-support")
    support.mkdir()
    products = {"report html": "html", "file json": "json", "file sarif": "sarif", "file junit": "xml"}
    (support / "hydra-build-products").write_text(
        "".join(f"{kind} {out}/report.{suffix}\n" for kind, suffix in products.items())
    )
    report = load(Path(out, "report.json"))
    (support / "hydra-metrics").write_text(
        "".join(f"{name} {sum(len(part.get(name, [])) for part in leaves(report))}\n" for name in METRICS)
    )
    if unmet(expectations, Path(out)):
        (support / "failed").touch()


def leaves(report: Json) -> list[Json]:
    return [leaf for part in report["parts"] for leaf in leaves(part)] if "parts" in report else [report]


def expected(report: Json, expect: str | list[Json]) -> Json:
    """Marks a broken twin as such, unless it has other findings than its own, which the forms must not play down."""
    is_twin = isinstance(expect, list) or expect == "fail" or "1" in expect
    has_news = report["findings"] and any(complaints("", report, expect))
    return {"expected": "fail"} if is_twin and not has_news else {}


def audit(parts: str) -> None:
    """Copies each part's report to the current folder, under its name in the audit."""
    for index, part in enumerate(load(parts)):
        report = load(part["report"]) | {"subject": part["name"]}
        Path(f"part-{index}.json").write_text(json.dumps(report | expected(report, part["expect"])))


def matrix(grid: str) -> None:
    """Writes the file that `vestigia report --matrix` reads."""
    fields = load(grid)
    for cell in fields["cells"]:
        cell.update(expected(load(cell["report"]), cell.pop("expect")))
    Path("matrix.json").write_text(json.dumps(fields))


if __name__ == "__main__":
    {command.__name__: command for command in (settled, gate, hydra, audit, matrix)}[sys.argv[1]](*sys.argv[2:])
