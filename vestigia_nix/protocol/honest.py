"""The run in which nobody attacks: one session of each role, with every message delivered as it was sent."""

from typing import NamedTuple

from vestigia_nix.protocol.model import DECLARE, RECEIVE, Model, Step
from vestigia_nix.protocol.syntax.pretty import Printer
from vestigia_nix.protocol.syntax.tree import Call, ModelError
from vestigia_nix.protocol.terms import Term, Terms, match, passes
from vestigia_nix.protocol.theory import PRIMITIVES, SYMBOLS, deconstructions, primitive_of

_DECRYPTIONS = ("DEC", "AEAD_DEC", "PKE_DEC", "KEM_DECAP")


class Evaluated(NamedTuple):
    step: Step
    call: Call  # The step's, or one inside it.
    args: tuple[Term, ...]


class HonestRun:
    def __init__(self, model: Model) -> None:
        """A role stops where its check fails, as may happen in a scenario whose peer is dishonest."""
        self.model, self.terms = model, Terms()
        self.values = {role: model.public_values(self.terms) for role in model.roles}
        self.done = dict.fromkeys(model.roles, 0)
        self.calls: list[Evaluated] = []
        self.failures: list[Evaluated] = []
        for step in model.steps:
            if self.done[step.role] == step.place and self._run(step):
                self.done[step.role] += 1

    def _run(self, step: Step) -> bool:
        values, failures = self.values[step.role], len(self.failures)

        def visit(call: Call, args: tuple[Term, ...]) -> None:
            self.calls.append(Evaluated(step, call, args))
            if (head := step.head_of_check(call)) and not passes(head, args):
                self.failures.append(self.calls[-1])

        if step.call:
            args = self.terms.arguments(step.call, values, visit)
            if len(self.failures) > failures:
                return False
            values |= self.terms.outputs(step.call, args, step.names)
        elif step.action == DECLARE:
            values |= {name: self.model.atom(self.terms, name, step.role, 1) for name in step.names}
        elif step.action == RECEIVE:
            if self.done[step.peer] <= step.sent_at:
                return False
            values |= {name: self.values[step.peer][name] for name in step.names}
        return True

    def contents(self, published: list[Term]) -> list[Term]:
        """These terms, and all that the right keys would take out of them."""
        found = dict.fromkeys(published)
        queue = list(found)
        for term in queue:
            for rule in deconstructions(term.head, len(term.args)):
                if rule.result and not rule.condition and (values := match(rule, term.args)) is not None:
                    part = self.terms.fill(rule.result, values.__getitem__)
                    if part not in found:
                        found[part] = None
                        queue.append(part)
        return queue

    def require_success(self) -> None:
        """Refuses a model that goes wrong where its peers are honest, and warns of what is merely suspicious."""
        scenarios = {role: scenario for scenario in self.model.scenarios for role in scenario.roles.values()}
        all_corrupt = all(scenario.corrupt_from == 0 for scenario in self.model.scenarios)
        for evaluated in self.calls:
            step, call, args = evaluated
            scenario = scenarios[step.role]
            where = f" in the scenario {scenario.text}" if scenario.text else ""
            is_honest = step.phase < scenario.corrupt_from
            if evaluated in self.failures:
                message = f"this {call.primitive} fails{where} even when nobody attacks{_why(call, step, args)}"
                if is_honest:
                    raise ModelError(message, call.span)
                if all_corrupt:
                    self.model.warnings.append((call.span.line, f"{message}, so nothing after it is checked"))
            elif is_honest and call.primitive in _DECRYPTIONS and not passes(call.primitive, args):
                who, what = self.model.roles[step.role].principal, Printer().expression(call)
                message = f"{who} decrypts garbage{where} even when nobody attacks: {what} does not fit its ciphertext"
                self.model.warnings.append((call.span.line, message))
            _require_sane_arguments(call, args)


def _why(call: Call, step: Step, args: tuple[Term, ...]) -> str:
    if call.primitive == "SPLIT" and passes(SYMBOLS["SPLIT"][0], args):
        return f": it has {len(step.names)} outputs, and its tuple has {len(args[0].args)} parts"
    return ""


def _require_sane_arguments(call: Call, args: tuple[Term, ...]) -> None:
    row = PRIMITIVES[call.primitive]
    for position, heads in enumerate(row.forbidden):
        if args[position].args and (head := primitive_of(args[position].head).name) in heads:
            message = f"argument {position + 1} of {call.primitive} may not be a {head}"
            power = "a power has at most two exponents, and no exponent is itself a power"
            raise ModelError(power if call.power else message, call.arguments[position].span)
    if call.power and len(args) == 2 and args[0].head != row.commutes:
        raise ModelError("the base of a power must be `G` or a power of `G`", call.arguments[0].span)
