"""Executes a program on symbolic inputs: inlines calls and merges paths."""

import heapq
from contextlib import suppress
from typing import Any

from vestigia_nix.law.encoding import assertions
from vestigia_nix.law.encoding.aliasing import Aliasing
from vestigia_nix.law.encoding.inlining import MOST_INSTRUCTIONS, TooLarge, most_inlined
from vestigia_nix.law.encoding.instructions import Instructions
from vestigia_nix.law.encoding.library import Library, Missing
from vestigia_nix.law.encoding.longjmp import AT_REST
from vestigia_nix.law.encoding.loops import Exits, Learnt, Loops, Unrolling
from vestigia_nix.law.encoding.memory import Memory, NewSpan
from vestigia_nix.law.encoding.recorder import PathEnds, Recorder
from vestigia_nix.law.encoding.state import Frame, State, merge
from vestigia_nix.law.encoding.summary import Fault, Summary
from vestigia_nix.law.encoding.threads import SUSPENDED, ThreadFacts, Threads
from vestigia_nix.law.encoding.unique import track_uses
from vestigia_nix.law.encoding.values import FIRST_OBJECT, LOST, Value, choose, leaves, number
from vestigia_nix.law.front.claims import ASSERTIONS, Claim, claims_of
from vestigia_nix.law.front.flow import NaturalLoop
from vestigia_nix.law.front.function import Function, is_lifetime
from vestigia_nix.law.front.ir import Instruction, Unsupported
from vestigia_nix.law.front.longjmp import LONGJMP, SETJMP
from vestigia_nix.law.front.module import Module
from vestigia_nix.law.front.program import THREADS, Program
from vestigia_nix.law.front.scheduling import MAY_STALL
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import FALSE, TRUE, Term, const

MOST_RECURSION = 16
_RETURN = ""  # The label of the way out of a function.


def summarise(program: Program, unrolling: Unrolling) -> Summary:
    learnt, facts = Learnt(), ThreadFacts()
    while True:
        facts.is_stale = False
        with suppress(NewSpan):
            summary = Executor(program, unrolling, learnt).run(facts)
            if not facts.is_stale:
                return track_uses(summary)


class Executor:
    threads: Threads  # If the program has any.

    def __init__(self, program: Program, unrolling: Unrolling, learnt: Learnt) -> None:
        self.program = program
        self.learnt = learnt
        self.recorder = Recorder(self.only_reports)
        self.memory = Memory(self.recorder, learnt.spans, program.target.pointer_size * 8)
        self.aliasing = Aliasing(self.memory)
        self.instructions = Instructions(program, self.memory)
        self.library = Library(self.instructions)
        self.handlers = self.instructions.handlers | {
            "call": self.call,
            "unsupported": self.refuse,
            "restrict": self.restrict,
        }
        self.loops = Loops(self.instructions, self.region, unrolling, learnt)
        self.functions: dict[str, None] = {}
        self.inlined: set[tuple[Instruction, ...]] = set()  # The chains of calls.
        self.room = most_inlined(program)
        self.suspended: list[State] = []  # The runs in which a call of the current block stopped its thread.
        self.claims: dict[Instruction | None, list[Claim]] = {}
        for claim in [] if program.sv_comp else claims_of(program):
            self.claims.setdefault(claim.test, []).append(claim)

    def only_reports(self, frame: Frame) -> bool:
        function = frame.function
        fault = assertions.certain_fault(self.program, frame.module, function, function.entry)
        return function.name in ASSERTIONS or assertions.is_stated(fault)

    def run(self, facts: ThreadFacts) -> Summary:
        program, recorder = self.program, self.recorder
        main = program.law.function("main")
        recorder.state = State({}, TRUE, dict(AT_REST) if program.undefined.keys() & (LONGJMP | SETJMP) else {}, {})
        frame = recorder.frame = Frame(program.law, main, None, ())
        for name, type_ in zip(main.parameters, main.signature.takes, strict=True):
            frame.registers[name] = number(const(0, type_.bits))._replace(provenance=LOST)
        program.check_outside_functions()
        if THREADS in program.runtime:
            self.threads = Threads(self, facts)
        self.body(frame)
        functions, assumptions = sorted(self.functions), sorted(recorder.assumptions)
        return Summary(
            recorder.events, recorder.names, self.learnt.unrolls_further, functions, assumptions, program.has_threads
        )

    def refuse(self, instruction: Instruction) -> None:
        raise Unsupported(instruction.subject)

    def restrict(self, instruction: Instruction) -> Value:
        pointer = self.instructions.value(instruction.operands[0])
        return self.aliasing.restrict(self.recorder.frame, instruction.subject, pointer)

    def merged(self, states: list[State]) -> State:
        return merge(states, self.memory.untouched)

    def body(self, frame: Frame) -> Exits:
        if not frame.module.is_runtime:
            self.functions[frame.function.name] = None
        if frame.path not in self.inlined:
            self.inlined.add(frame.path)
            self.room -= len(frame.function.instructions)
        return self.region(frame, frame.function.entry, self.recorder.state, None)

    def region(self, frame: Frame, start: str, state: State, loop: NaturalLoop | None) -> Exits:
        """Runs a function, or one iteration of a loop, and returns the edges that leave it or return to its header."""
        return self.follow(frame, self.block(frame, start, state, loop), loop, loop)

    def after_call(self, frame: Frame, call: Instruction, state: State, result: Any) -> Exits:
        """Runs the rest of a function, for a thread that was suspended inside one of its calls."""
        label, index = frame.function.positions[call]
        self.recorder.frame, self.recorder.state, frame.at = frame, state, call
        self.assign(frame, call, result)
        edges = self.block(frame, label, state, None, index + 1)
        for loop in reversed([loop for loop in frame.function.loops.values() if label in loop.blocks]):
            edges = self.follow(frame, edges, loop, None)
        return self.follow(frame, edges, None, None)

    def follow(self, frame: Frame, edges: Exits, loop: NaturalLoop | None, tested: NaturalLoop | None) -> Exits:
        """Runs on from these edges, within the loop. In a whole iteration, the loop's exits are also `tested`."""
        function, exits = frame.function, []
        waiting: dict[str, list[State]] = {}
        queue: list[tuple[int, str]] = []
        while True:
            while edges:
                label, state = edges.pop()
                if label in (_RETURN, SUSPENDED) or (loop and (label == loop.header or label not in loop.blocks)):
                    exits.append((label, state))
                elif label in function.cleanup_blocks:
                    edges += self.block(frame, label, state, None)
                else:
                    if label not in waiting:
                        heapq.heappush(queue, (function.order[label], label))
                    waiting.setdefault(label, []).append(state)
            if not queue:
                return exits
            label = heapq.heappop(queue)[1]
            state, inner = self.merged(waiting.pop(label)), function.loops.get(label)
            edges = self.loops.run(frame, inner, state) if inner else self.block(frame, label, state, tested)

    def block(self, frame: Frame, label: str, state: State, loop: NaturalLoop | None, start: int = 0) -> Exits:
        recorder, instructions = self.recorder, frame.function.blocks[label]
        recorder.frame, recorder.state = frame, state
        recorder.executed += len(instructions)
        if recorder.executed > MOST_INSTRUCTIONS or self.room < 0:
            raise TooLarge
        outer, self.suspended, edges = self.suspended, [], []
        with suppress(PathEnds):
            try:
                for instruction in instructions[start:-1]:
                    frame.at = instruction if instruction.location else frame.at
                    self.assign(frame, instruction, self.handlers[instruction.op](instruction))
                frame.at = instructions[-1] if instructions[-1].location else frame.at
                edges = self.leave(frame, label, instructions[-1], loop)
            except Unsupported as construct:
                recorder.frame = frame
                recorder.check(FALSE, Fault.UNSUPPORTED, str(construct), calls_missing=isinstance(construct, Missing))
        edges += [(SUSPENDED, each) for each in self.suspended]
        self.suspended = outer
        return edges

    def assign(self, frame: Frame, instruction: Instruction, result: Any) -> None:
        if instruction.result in frame.function.outliving:
            self.recorder.state.slots[frame.slot(instruction.result)] = _scalar(result)
        elif instruction.result:
            frame.registers[instruction.result] = result

    def note_claims(self, test: Instruction) -> None:
        for claim in self.claims.get(test, ()):
            self.recorder.reach(claim)

    def leave(self, frame: Frame, label: str, end: Instruction, loop: NaturalLoop | None) -> Exits:
        recorder, state = self.recorder, self.recorder.state
        self.note_claims(end)
        if end.op == "ret":
            result = self.instructions.value(end.operands[0]) if end.operands else []
            for position, part in enumerate(result if isinstance(result, list) else [result]):
                state.slots[frame.slot(f"result {position}")] = _scalar(part)
            return [(_RETURN, state)]
        if end.op == "unreachable":
            recorder.check(FALSE, Fault.UNDEFINED, "a point that is marked unreachable is reached", visible=FALSE)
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
        faults = {label: assertions.certain_fault(self.program, frame.module, frame.function, label) for label in ways}
        if self.program.sv_comp and any(map(assertions.is_stated, faults.values())):
            recorder.reach()
        safe = [label for label in ways if not faults[label]]
        if len(ways) != 2 or len(safe) != 1:
            return ways
        failing = next(label for label in ways if faults[label])
        if ways[failing] is not FALSE and (failed := state.copy()).assume(ways[failing]):
            edges = [(failing, failed)]
            while edges:
                edges = self.block(frame, *edges[0], None)
            recorder.frame, recorder.state, frame.at = frame, state, at
        return {safe[0]: FALSE if ways[safe[0]] is FALSE else TRUE}

    def call(self, instruction: Instruction) -> Any:
        frame, name = self.recorder.frame, instruction.callee
        self.note_claims(instruction)
        if is_lifetime(instruction):
            self.aliasing.restricted.pop((frame, instruction.operands[-1].value), None)
            return self.instructions.renew(instruction.operands[-1].value, live=".start" in str(name))
        if name == MAY_STALL and not self.loops.is_summarised(frame, frame.function.positions[instruction][0]):
            return None  # A loop that can be unrolled ends.
        if str(name).startswith(("llvm.stacksave", "llvm.stackrestore")):
            return self.variable_arrays(frame, instruction)
        arguments = [self.instructions.value(operand) for operand in instruction.operands[1:]]
        if name:
            return self.invoke(frame.module, name, instruction, arguments)
        pointer = self.recorder.defined(self.instructions.value(instruction.operands[0]))
        state, outcomes = self.recorder.state, []
        self.recorder.check(build.nonzero(pointer.provenance), Fault.NULL, "a call through a null pointer")
        for leaf in leaves(pointer.provenance):
            target, when = self.memory.object(leaf), build.equal(pointer.provenance, leaf)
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
                    missing = isinstance(construct, Missing)
                    self.recorder.check(build.not_(when), Fault.UNSUPPORTED, str(construct), calls_missing=missing)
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
        if name == "abort" and self.program.sv_comp and self.program.has_threads:
            name = "__vestigia_halt"  # The other threads may run before it.
        defined = None if name == "reach_error" else self.program.function(user, name)
        if not defined:
            return self.library.call(name, call, arguments)
        caller, (module, function) = self.recorder.frame, defined
        _check_call(function, call, caller)
        if caller.thread:
            frame = self.threads.frame(module, function, caller, call, caller.thread)
        else:
            frame = Frame(module, function, caller, (*caller.path, call), level=caller.level + 1, kept=caller.kept)
        self.recorder.frame = frame
        self.pass_arguments(frame, call, arguments)
        self.aliasing.enter(frame)
        first_own = len(self.memory.objects) + FIRST_OBJECT
        try:
            exits = self.body(frame)
        finally:
            self.aliasing.release(frame)
        self.suspended += [state for label, state in exits if label == SUSPENDED]
        self.resume(caller, [state for label, state in exits if label != SUSPENDED])
        result = self.finish(frame)
        if function.signature.allocates:
            self.aliasing.check_fresh(frame, result, first_own)
        if name in ASSERTIONS and not self.program.sv_comp:  # A body of the user's cannot make it say less.
            self.library.call(name, call, arguments)
        return result

    def pass_arguments(self, frame: Frame, call: Instruction, arguments: list[Any]) -> None:
        parameters = frame.function.parameters
        frame.extra_arguments = arguments[len(parameters) :]
        for position, (register, argument) in enumerate(zip(parameters, arguments, strict=False)):
            if type_ := (call.by_value or {}).get(position + 1):
                size = const(type_.size, 64)
                frame.registers[register] = self.instructions.local(register, type_, size, max(type_.align, 16))
                self.library.buffers.copy(frame.registers[register], argument, number(size))
            elif position in frame.function.signature.restricted:
                frame.registers[register] = self.aliasing.restrict(frame, position, argument)
            else:
                frame.registers[register] = argument

    def finish(self, frame: Frame) -> Any:
        """Ends the variables of a call that has returned, and gives its result."""
        state = self.recorder.state
        slots = [slot for n in range(16) if (slot := (frame.level, f"result {n}")) in frame.slots]
        results = [state.slots.pop(slot) for slot in slots]
        for slot in () if frame.suspends else frame.slots:  # See Memory.end.
            state.slots.pop(slot, None)
        for target in (self.memory.objects[each - FIRST_OBJECT] for each in frame.objects):
            self.memory.end(target)
            if target.kind == "thread":
                results = [self.memory.disowned(result, target) for result in results]
                self.memory.disown(target)
        return results[0] if frame.function.signature.returns.bits else results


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
    given = given[: len(function.parameters)] if function.signature.is_variadic else given
    if given != function.signature.takes or call.type != function.signature.returns:
        raise Unsupported(f"a call of {function.name} that does not match its definition")
    depth, frame = 0, caller
    while frame.caller:
        depth, frame = depth + (frame.function is function), frame.caller
    if depth >= MOST_RECURSION:
        raise Unsupported(f"recursion of {function.name} more than {MOST_RECURSION} deep")
