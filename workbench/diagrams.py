"""Sequence diagrams for the page to draw, laid out as the HTML report lays them out."""

from collections.abc import Iterator

from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Message, Phase, Principal, Tree
from vestigia_nix.report.html.sequence import Lanes, diagram
from vestigia_nix.report.protocol import AttackStep, MessageStep

Drawing = dict[str, object]


def of_attack(attack: list[AttackStep]) -> Drawing:
    lanes, rows = diagram(attack)
    steps = []
    for step, place in rows:
        drawn = place._asdict() | {"label": step.text, "text": step.text, "line": step.line}
        if isinstance(step, MessageStep):
            drawn |= {"label": step.label, "shape": f"{place.shape} tampered" if step.tampered else place.shape}
        steps.append(drawn)
    return {"lanes": lanes, "steps": steps}


def of_model(tree: Tree) -> Drawing:
    """The run in which nobody attacks."""
    printer, spelled = Printer(), dict[str, str]()
    for block in tree.blocks:
        if isinstance(block, Principal):
            spelled.setdefault(block.name.key, block.name.text)
    lanes = Lanes(list(spelled))

    def steps() -> Iterator[Drawing]:
        for block in tree.blocks:
            if isinstance(block, Phase):
                place, label = lanes.banner(), f"phase[{block.number}]"
            elif isinstance(block, Message):
                place, label = lanes.arrow(block.sender.key, block.recipient.key), printer.items(block)
            else:
                place = lanes.note(block.name.key, "statements")
                label = "\n".join(map(printer.statement, block.statements))
            if label:
                yield place._asdict() | {"label": label, "line": block.span.line}

    return {"lanes": list(spelled.values()), "steps": list(steps())}
