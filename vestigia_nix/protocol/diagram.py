"""A model or an attack as a Mermaid sequence diagram."""

import re
from collections.abc import Iterable, Iterator

from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Message, Phase, Principal, Tree
from vestigia_nix.report.html.sequence import lanes_of, parties
from vestigia_nix.report.protocol import AttackStep, MessageStep


def of_model(tree: Tree) -> str:
    printer = Printer()
    principals = [block.name for block in tree.blocks if isinstance(block, Principal)]
    spelled = {name.key: name.text for name in reversed(principals)}
    lanes = _Lanes(spelled[name.key] for name in principals)

    def lines() -> Iterator[str]:
        for number, entry in enumerate(tree.scenarios, 1):
            yield lanes.note(spelled[entry.principal.key], f"scenario {number}: {printer.scenario(entry)}")
        for block in tree.blocks:
            if isinstance(block, Phase):
                yield lanes.banner(f"phase[{block.number}]")
            elif isinstance(block, Message):
                yield lanes.arrow(spelled[block.sender.key], spelled[block.recipient.key], printer.items(block))
            else:
                yield from (lanes.note(spelled[block.name.key], printer.statement(each)) for each in block.statements)

    return lanes.diagram(lines())


def of_attack(steps: list[AttackStep]) -> str:
    """Numbered like the story."""
    lanes = _Lanes(lanes_of(steps))

    def line(number: int, step: AttackStep) -> str:
        if isinstance(step, MessageStep):
            return lanes.arrow(step.from_, step.to, f"{number}. {step.label}", dashed=step.tampered)
        text = f"{number}. {step.text}"
        return lanes.banner(text) if step.kind in ("phase", "violation") else lanes.note(parties(step)[0], text)

    return lanes.diagram(line(number, step) for number, step in enumerate(steps, 1))


class _Lanes:
    """Lanes have names of our own, since a principal may be called `end` or `loop`, which Mermaid reserves."""

    def __init__(self, parties: Iterable[str]) -> None:
        self.ids = {party: f"p{number}" for number, party in enumerate(dict.fromkeys(parties), 1)}

    def arrow(self, sender: str, recipient: str, text: str, *, dashed: bool = False) -> str:
        return f"{self.ids[sender]}{'-->>' if dashed else '->>'}{self.ids[recipient]}: {_escaped(text)}"

    def note(self, party: str, text: str) -> str:
        return f"Note over {self.ids[party]}: {_escaped(text)}"

    def banner(self, text: str) -> str:
        return f"Note over p1{f',p{len(self.ids)}' if len(self.ids) > 1 else ''}: {_escaped(text)}"

    def diagram(self, lines: Iterable[str]) -> str:
        participants = [f"participant {lane} as {_escaped(party)}" for party, lane in self.ids.items()]
        return "\n    ".join(["sequenceDiagram", *participants, *lines]) + "\n"


def _escaped(text: str) -> str:
    """In Mermaid, `#` starts a comment and `;` ends a line."""
    return re.sub("[#;]", lambda found: f"#{ord(found[0])};", text)
