"""Executes a program on symbolic inputs: inlines calls and merges paths."""

import heapq
from typing import Any

from vestigia_nix.law.encoding import assertions
from vestigia_nix.law.encoding.instructions import Instructions
from vestigia_nix.law.encoding.library import Library
from vestigia_nix.law.encoding.loops import Exits, Learnt, Loops, Unrolling
from vestigia_nix.law.encoding.memory import Memory, NewSpan
from vestigia_nix.law.encoding.recorder import PathEnds, Recorder
from vestigia_nix.law.encoding.state import Frame, State, merge
from vestigia_nix.law.encoding.summary import Fault, Summary
from vestigia_nix.law.encoding.values import LOST, Value, choose, leaves, number
from vestigia_nix.law.front.flow import NaturalLoop
from vestigia_nix.law.front.function import Function, is_lifetime
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.front.module import Module, Program
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const

MOST_INSTRUCTIONS = 5_000_000
MOST_RECURSION = 16
_RETURN = ""  # The label of the way out of a function.


class TooLarge(Exception):
    """The law has more instructions than we execute, once its calls are inlined."""


def summarise(program: Program, unrolling: Unrolling) -> Summary:
    learnt = Learnt()
    while True:
        try:
            return _Executor(program, unrolling, learnt).run()
        except NewSpan:
            continue


class _Executor:
    def __init__(self, program: Program, unrolling: Unrolling, learnt: Learnt) -> None:
        self.program = program
        self.learnt = learnt
        self.recorder = Recorder(self.only_reports)
        self.memory = Memory(self.recorder, learnt.spans)
        self.instructions = Instructions(program, self.memory)
        self.library = Library(self.memory, sv_comp=program.sv_comp)
        self.handlers = self.instructions.handlers | {"call": self.call, "unsupported": self.refuse}
        self.loops = Loops(self.instructions, self.region, unrolling, learnt)
        self.functions: dict[str, None] = {}

    def only_reports(self, frame: Frame) -> bool:
        function = frame.function
        doomed = assertions.doom(self.program, frame.module, function, function.entry)
        return function.name == "__VERIFIER_assert" or assertions.is_stated(doomed)

    def run(self) -> Summary:
        module = self.program.exports["main"]
        main = module.function("main")
        self.recorder.state = State({}, TRUE, {}, {})
        frame = self.recorder.frame = Frame(module, main, None, ())
        for name, width in zip(main.parameters, (32, 64, 64), strict=False):
            frame.registers[name] = number(const(0, width))._replace(origin=LOST)
        if self.program.runs_outside_main:
            raise Unsupported("a constructor or destructor")
        self.body(frame)
        return Summary(self.recorder.events, self.recorder.names, self.learnt.unrolls_further, sorted(self.functions))

    def refuse(self, instruction: Instruction) -> None:
        raise Unsupported(instruction.flags[0])

    def merged(self, states: list[State]) -> State:
        return merge(states, self.memory.untouched)

    def body(self, frame: Frame) -> list[State]:
        self.functions[frame.function.name] = None
        return [state for _, state in self.region(frame, frame.function.entry, self.recorder.state, None)]

    def region(self, frame: Frame, start: str, state: State, loop: NaturalLoop | None) -> Exits:
        """Runs a function, or one iteration of a loop, and returns the edges that leave it or return to its header."""
        function, exits = frame.function, []
        waiting, queue = {start: [state]}, [(function.order[start], start)]
        while queue:
            label = heapq.heappop(queue)[1]
            state = self.merged(waiting.pop(label))
            inner = function.loops.get(label)
            edges = (
                self.loops.run(frame, inner, state)
                if inner and inner is not loop
                else self.block(frame, label, state, loop)
            )
            while edges:
                label, state = edges.pop()
                if label == _RETURN or (loop and (label == loop.header or label not in loop.blocks)):
                    exits.append((label, state))
                elif label in function.transits:
                    edges += self.block(frame, label, state, None)
                else:
                    if label not in waiting:
                        heapq.heappush(queue, (function.order[label], label))
                    waiting.setdefault(label, []).append(state)
        return exits

    def block(self, frame: Frame, label: str, state: State, loop: NaturalLoop | None) -> Exits:
        recorder, instructions = self.recorder, frame.function.blocks[label]
        recorder.frame, recorder.state = frame, state
        self.recorder.executed += len(instructions)
        if self.recorder.executed > MOST_INSTRUCTIONS:
            raise TooLarge
        try:
            try:
                for instruction in instructions[:-1]:
                    frame.at = instruction if instruction.location else frame.at
                    result = self.handlers[instruction.op](instruction)
                    if instruction.result in frame.function.outliving:
                        recorder.state.slots[frame.slot(instruction.result)] = _scalar(result)
                    elif instruction.result:
                        frame.registers[instruction.result] = result
                frame.at = instructions[-1] if instructions[-1].location else frame.at
                return self.leave(frame, label, instructions[-1], loop)
            except Unsupported as construct:
                recorder.frame = frame
                recorder.fail(Fault.UNSUPPORTED, str(construct))
        except PathEnds:
            pass
        return []

    def leave(self, frame: Frame, label: str, end: Instruction, loop: NaturalLoop | None) -> Exits:
        recorder, state = self.recorder, self.recorder.state
        if end.op == "ret":
            result = self.instructions.value(end.operands[0]) if end.operands else []
            for position, part in enumerate(result if isinstance(result, list) else [result]):
                state.slots[frame.slot(f"result {position}")] = _scalar(part)
            return [(_RETURN, state)]
        if end.op == "unreachable":
            recorder.fail(Fault.UNDEFINED, "a point that is marked unreachable is reached")
        if end.op not in ("br", "switch"):
            self.refuse(end)
        ways = self.ways(end)
        if len(ways) > 1:
            ways = self.without_failures(frame, ways)
            if loop and len(ways) > 1 and any(frame.function.leaves(to, loop) for to in ways):
                self.loops.note_exit_test(frame, label, ways)
        possible = [(to, when) for to, when in ways.items() if when is not FALSE]
        edges = []
        for position, (to, when) in enumerate(possible, 1):
            taken = recorder.state = state if position == len(possible) else state.copy()
            if taken.assume(when):
                for phi in frame.function.blocks[to]:
                    if phi.op != "phi":
                        break
                    value = self.instructions.value(phi.operands[phi.labels.index(label)])
                    taken.slots[frame.slot(f"phi {phi.result}")] = _scalar(value)
                edges.append((to, taken))
        return edges

    def ways(self, end: Instruction) -> dict[str, Term]:
        if not end.operands:
            return {end.labels[0]: TRUE}
        tested, *cases = (self.recorder.integer(value) for value in self.instructions.values(end))
        conditions = [build.equal(tested, case) for case in cases]
        conditions = (
            [build.not_(build.or_(*conditions)), *conditions] if end.op == "switch" else [tested, build.not_(tested)]
        )
        ways: dict[str, Term] = {}
        for label, condition in zip(end.labels, conditions, strict=True):
            ways[label] = build.or_(ways.get(label, FALSE), self.recorder.state.decide(condition))
        return ways

    def without_failures(self, frame: Frame, ways: dict[str, Term]) -> dict[str, Term]:
        """Runs a branch that can only fail. The other need not assume its condition, which keeps paths short."""
        recorder, state, at = self.recorder, self.recorder.state, frame.at
        dooms = {label: assertions.doom(self.program, frame.module, frame.function, label) for label in ways}
        if any(map(assertions.is_stated, dooms.values())):
            recorder.reach()
        safe = [label for label in ways if not dooms[label]]
        if len(ways) != 2 or len(safe) != 1:
            return ways
        failing = next(label for label in ways if dooms[label])
        if ways[failing] is not FALSE and (doomed := state.copy()).assume(ways[failing]):
            edges = [(failing, doomed)]
            while edges:
                edges = self.block(frame, *edges[0], None)
            recorder.frame, recorder.state, frame.at = frame, state, at
        return {safe[0]: FALSE if ways[safe[0]] is FALSE else TRUE}

    def call(self, instruction: Instruction) -> Any:
        frame, name = self.recorder.frame, instruction.callee
        if is_lifetime(instruction):
            return self.instructions.renew(instruction.operands[-1].value, live=".start" in str(name))
        if str(name).startswith(("llvm.stacksave", "llvm.stackrestore")):
            return self.variable_arrays(frame, instruction)
        arguments = [self.instructions.value(operand) for operand in instruction.operands[1:]]
        if name:
            return self.invoke(frame.module, name, instruction, arguments)
        pointer = self.recorder.defined(self.instructions.value(instruction.operands[0]))
        state, outcomes = self.recorder.state, []
        self.recorder.check(build.nonzero(pointer.origin), Fault.NULL, "a call through a null pointer")
        for leaf in leaves(pointer.origin):
            target, when = self.memory.object(leaf), build.equal(pointer.origin, leaf)
            self.recorder.frame, self.recorder.state = frame, state.copy()
            if leaf.value and self.recorder.state.assume(when):
                try:
                    is_code = build.is_(pointer.bits, 0) if target and target.kind == "function" else FALSE
                    self.recorder.check(is_code, Fault.UNSUPPORTED, "a call through a pointer to no known function")
                    assert target
                    result = self.invoke(*self.instructions.code[target.number], instruction, arguments)
                    outcomes.append((when, self.recorder.state, result))
                except PathEnds:
                    continue
                except Unsupported as construct:
                    self.recorder.frame, self.recorder.state = frame, state
                    self.recorder.check(build.not_(when), Fault.UNSUPPORTED, str(construct))
        self.resume(frame, [state for _, state, _ in outcomes])
        return _chosen(outcomes)

    def variable_arrays(self, frame: Frame, instruction: Instruction) -> Value | None:
        """Clang saves the stack before an array of variable length, and restores it where that array's scope ends."""
        if len(instruction.operands) == 1:
            return number(const(len(frame.objects), 64))
        saved = self.instructions.value(instruction.operands[1]).bits
        if saved.op != "const":
            raise Unsupported("a jump across an array of variable length")
        for object_ in frame.objects[saved.value :]:
            self.recorder.state.memory.pop(object_, None)
        return None

    def resume(self, frame: Frame, states: list[State]) -> None:
        self.recorder.frame = frame
        if not states:
            raise PathEnds
        self.recorder.state = self.merged(states)

    def invoke(self, user: Module, name: str, call: Instruction, arguments: list[Any]) -> Any:
        defined = None if name == "reach_error" else self.program.function(user, name)
        if not defined:
            return self.library.call(name, call, arguments)
        caller, (module, function) = self.recorder.frame, defined
        _check_call(function, call, caller)
        frame = self.recorder.frame = Frame(module, function, caller, (*caller.path, call))
        frame.registers = dict(zip(function.parameters, arguments, strict=False))
        for position, type_ in (call.by_value or {}).items():
            if position <= len(function.parameters):
                size, register = const(type_.size, 64), function.parameters[position - 1]
                frame.registers[register] = self.instructions.local(register, type_, size)
                self.library.copy(frame.registers[register], arguments[position - 1], number(size))
        self.resume(caller, self.body(frame))
        state = self.recorder.state
        results = [state.slots[slot] for n in range(16) if (slot := (len(frame.path), f"result {n}")) in frame.slots]
        for slot in frame.slots:
            state.slots.pop(slot, None)
        for object_ in frame.objects:
            state.memory.pop(object_, None)
        return results[0] if call.type.bits else results


def _scalar(value: Any) -> Value:
    if not isinstance(value, Value):
        raise Unsupported("a struct in a register that several paths share")
    return value


def _chosen(outcomes: list[tuple[Term, State, Any]]) -> Any:
    result = outcomes[0][2]
    for when, _, other in outcomes[1:]:
        if isinstance(result, Value):
            result = choose(when, other, result)
        elif result:
            result = [choose(when, new, old) for new, old in zip(other, result, strict=True)]
    return result


def _check_call(function: Function, call: Instruction, caller: Frame) -> None:
    given = [operand.type for operand in call.operands[1:]]
    if given[: len(function.parameters)] != function.signature.takes or call.type != function.signature.returns:
        raise Unsupported(f"a call of {function.name} that does not match its definition")
    depth, frame = 0, caller
    while frame.caller:
        depth, frame = depth + (frame.function is function), frame.caller
    if depth >= MOST_RECURSION:
        raise Unsupported(f"recursion of {function.name} more than {MOST_RECURSION} deep")
