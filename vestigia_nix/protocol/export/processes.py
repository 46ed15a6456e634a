"""Each role as a process of the applied pi calculus."""

from collections import defaultdict
from collections.abc import Mapping

from vestigia_nix.protocol import sharing, theory
from vestigia_nix.protocol.export.correspondences import SESSION, Event
from vestigia_nix.protocol.export.signature import COMPUTED, Signature, typed, types
from vestigia_nix.protocol.model import DECLARE, LEAK, RECEIVE, SEND, Model, Step, Weakness, call_inputs
from vestigia_nix.protocol.syntax.tree import Call, Name, names_in
from vestigia_nix.protocol.terms import GENERATED, symbols_of

NETWORK = "Network"
# The keywords of ProVerif 2.05, and the names that it declares itself.
_RESERVED_TEXT = """
    among attacker axiom bitstring bool channel choice clauses const def diff do elimtrue else equation equivalence
    event expand fail false for forall foreach free fun get if implementation in insert is_nat lemma let letfun
    letproba mess nat new noninterf noselect not nounif or otherwise out param phase pred proba process proof
    public_vars putbegin query reduc restriction secret select set sid subterm suchthat sync table then time true
    type weaksecret yield
"""
_RESERVED = frozenset(_RESERVED_TEXT.split())


def identifier(name: str) -> str:
    return name if name[0].isalpha() and name not in _RESERVED else f"the'{name}"


def process_name(role: str) -> str:
    return "Run'" + role.replace("@", "'")


def polynomial_secret(call: Call) -> str:
    return f"Sharing'{call.span.start}"


class Processes:
    def __init__(self, model: Model, signature: Signature, events: Mapping[tuple[str, int], list[Event]]) -> None:
        self.model, self.signature, self.events = model, signature, events
        # A guarded item goes through a table, under the number of its session. These are by sender and place.
        self.tables: dict[tuple[str, int], tuple[str, list[str]]] = {}
        for step in model.steps:
            if step.action == RECEIVE and step.guarded:
                self.tables.setdefault((step.peer, step.sent_at), (f"Guarded_{len(self.tables) + 1}", step.guarded))

    def table_declarations(self) -> list[str]:
        return [f"table {name}({types(1 + len(items))})." for name, items in self.tables.values()]

    def definition(self, role: str) -> str:
        return "\n  ".join([f"let {process_name(role)}({typed(SESSION)}) =", *_Body(self, role).lines]) + "."


class _Body:
    """The lines of one role's process.

    The attacker cannot interrupt a block, but it can interrupt a process anywhere. That matters only where it would
    act on a block's output before an event that vouches for a later one, so such output is held back until then.
    """

    def __init__(self, processes: Processes, role: str) -> None:
        self.processes, self.model, self.signature = processes, processes.model, processes.signature
        self.role, self.steps = role, processes.model.roles[role].steps
        self.lines: list[str] = []
        self.closers: list[str] = []  # What ends each parenthesis that the rest of the process stands in.
        self.held_back: list[str] = []
        self.generated: set[str] = set()
        self.phase = 0
        self.weaknesses: dict[int, list[Weakness]] = defaultdict(list)
        for weakness in self.model.weaknesses:
            if weakness.role == role:
                self.weaknesses[weakness.ready].append(weakness)
        last_vouching = {
            step.block: step.place for step in self.steps if any(each.vouches for each in self.events(step.place + 1))
        }
        self.reach(0)
        self.release()
        for step in self.steps:
            self.run(step)
            self.reach(step.place + 1)
            if step.place >= last_vouching.get(step.block, 0):
                self.release()
        self.lines.append(" ".join(["0", *reversed(self.closers)]))

    def events(self, done: int) -> list[Event]:
        return self.processes.events.get((self.role, done), [])

    def release(self) -> None:
        self.lines += self.held_back
        self.held_back = []

    def reach(self, done: int) -> None:
        for event in self.events(done):
            if event.value:
                self.lines.append(f"event {event.name}({', '.join([*event.labels, identifier(event.value)])});")
            else:  # A precondition is met when its message goes out.
                self.held_back.append(f"event {event.name}({', '.join(event.labels)});")
        if self.weaknesses[done]:
            self.weaken(self.weaknesses[done], done)

    def run(self, step: Step) -> None:
        if step.phase != self.phase:
            self.phase = step.phase
            self.lines.append(f"phase {step.phase};")
        if step.call:
            self.assign(step, step.call)
        elif step.action == DECLARE:
            for name in step.names:
                self.generate(name)
        elif step.action == RECEIVE:
            self.receive(step)
        elif step.action in (SEND, LEAK):
            if table := self.processes.tables.get((self.role, step.place)):
                self.held_back.append(f"insert {table[0]}({', '.join([SESSION, *map(identifier, table[1])])});")
            remark = f"to {self.model.roles[step.peer].principal}" if step.action == SEND else "leaked"
            self.held_back.append(f"out({NETWORK}, ({', '.join(map(identifier, step.names))})); (* {remark} *)")

    def generate(self, name: str) -> None:
        if self.model.constants[name].kind == GENERATED and name not in self.generated:
            self.generated.add(name)
            # Without `[]`, ProVerif's name for it would contain all that the session has received, which is slower.
            self.lines.append(f"new {identifier(name)}[]: bitstring;")

    def receive(self, step: Step) -> None:
        if step.guarded:
            table, items = self.processes.tables[step.peer, step.sent_at]
            self.lines.append(f"get {table}(={SESSION}, {', '.join(map(identifier, items))}) in")
        if step.exposed:
            sender = self.model.roles[step.peer].principal
            self.lines.append(f"in({NETWORK}, ({typed(*map(identifier, step.exposed))})); (* from {sender} *)")

    def assign(self, step: Step, call: Call) -> None:
        bindings = self.bindings(step, call, checks=True)
        if self.held_back and any(step.head_of_check(inner) for inner in call.calls()):
            self.lines += [f"{binding} (" for binding in bindings]
            self.closers += [f") else ({' '.join(self.held_back)} 0)"] * len(bindings)
        else:
            self.lines += bindings
        for inner in call.calls() if self.signature.certifies else ():
            if theory.has_nonce(inner.primitive, len(inner.arguments)):
                certificate = self.signature.permit(COMPUTED, inner.primitive, len(inner.arguments))
                self.held_back.append(f"out({NETWORK}, {certificate}({self.term(inner, None)}));")

    def bindings(self, step: Step, call: Call, *, checks: bool) -> list[str]:

        return [
            f"let {identifier(name)} = {self.term(call, step if checks else None, head)} in"
            for name, head in zip(step.names, symbols_of(call), strict=False)
        ]

    def term(self, expression: Name | Call, checker: Step | None, head: str | None = None) -> str:
        """Without the step that it stands in, a call's checks are left out."""
        if isinstance(expression, Name):
            return identifier(expression.key)
        args = [self.term(argument, checker) for argument in expression.arguments]
        if expression.sharing:
            args.append(self.signature.apply(sharing.POLYNOMIAL, [polynomial_secret(expression), args[0]]))
        is_checked = bool(checker and checker.head_of_check(expression))
        return self.signature.apply(head or symbols_of(expression)[0], args, checked=is_checked)

    def weaken(self, weaknesses: list[Weakness], done: int) -> None:
        """A process on the side hands the attacker its permits. It computes ahead, whatever the role's checks say."""
        needed: set[str] = set()
        permits, phase = [], self.phase
        for weakness in sorted(weaknesses, key=lambda each: each.phase):
            call, head = weakness.call, _weakened_head(weakness)
            subject = call.arguments[0] if weakness.capability == "forgeable" else call
            needed.update(name.key for name in names_in(subject))
            if weakness.phase > phase:
                phase = weakness.phase
                permits.append(f"phase {phase};")
            permit = self.signature.permit(weakness.capability, head, len(call.arguments))
            permits.append(f"out({NETWORK}, {permit}({self.term(subject, None, head if subject is call else None)}));")
        ahead: list[str] = []
        for step in reversed(self.steps[done:]):
            if step.call and needed.intersection(step.names):
                needed.update(call_inputs(step.call))
                ahead += reversed(self.bindings(step, step.call, checks=False))
            elif step.action == DECLARE:
                for name in filter(needed.__contains__, step.names):
                    self.generate(name)
        self.lines += ["((", *(f"  {line}" for line in [*reversed(ahead), *permits, "0"]), ") | ("]
        self.closers.append("))")


def _weakened_head(weakness: Weakness) -> str:
    """The output of the call that the annotation is about: of a KEM, the ciphertext."""
    heads, width = symbols_of(weakness.call), len(weakness.call.arguments)
    weak = [
        head for head in heads if any(rule.condition == theory.WEAK for rule in theory.deconstructions(head, width))
    ]
    return (weak or heads)[0]
