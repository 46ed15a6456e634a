"""One page that needs no network and runs no script."""

from itertools import count
from pathlib import Path

from vestigia_nix.report import codec, expectation, grouping, matrix, parts, wording
from vestigia_nix.report.encoding import counted
from vestigia_nix.report.html import sequence, views
from vestigia_nix.report.model import Report
from vestigia_nix.version import version


def render(report: Report) -> str:
    from jinja2 import Environment, FileSystemLoader  # The workbench starts on this package's other modules alone.

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    numbers = count(1)
    anchors: dict[int, str] = {}

    def anchor(part: Report) -> str:
        return anchors.get(id(part)) or anchors.setdefault(id(part), f"part-{next(numbers)}")

    environment.globals.update(expectation=expectation, matrix=matrix, parts=parts, views=views)
    environment.globals.update(grouping=grouping, wording=wording)
    environment.globals.update(anchor=anchor, counted=counted, as_json=codec.encode, sequence_of=sequence.diagram)
    return environment.get_template("page.jinja").render(report=report, version=version()).lstrip() + "\n"
