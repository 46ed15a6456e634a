"""The state of a longjmp that is under way, for the branches that front/longjmp.py adds."""

from collections.abc import Callable
from typing import Any

from vestigia_nix.law.encoding.memory import Memory
from vestigia_nix.law.encoding.values import NULL, Value, choose, number
from vestigia_nix.law.front.longjmp import IS_JUMPING, JUMPS_TO, LAND, LONGJMP, SAVE
from vestigia_nix.law.logic import build
from vestigia_nix.law.logic.term import const

_DESTINATION, _RESULT = (0, "longjmp's destination"), (0, "longjmp's value")
AT_REST = {_DESTINATION: NULL, _RESULT: number(const(0, 32))}


class Longjmp:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.recorder = memory.recorder
        self.functions: dict[str, tuple[int, Callable[..., Any]]] = {
            **dict.fromkeys(LONGJMP, (2, self.jump)),
            SAVE: (2, lambda buffer, token: memory.store(buffer, token, 1)),
            IS_JUMPING: (0, lambda: number(build.nonzero(self.destination.provenance))),
            JUMPS_TO: (1, lambda token: number(build.equal(self.destination.provenance, token.provenance))),
            LAND: (0, self.land),
        }

    @property
    def destination(self) -> Value:
        return self.recorder.state.narrowed(self.recorder.state.slots[_DESTINATION])

    def jump(self, buffer: Value, value: Value) -> None:
        token = self.memory.load(buffer, 8, 1)
        self.memory.targets(token, const(1, 64), writing=False)  # The function that called setjmp must still run.
        result = choose(build.is_(self.recorder.integer(value), 0), number(const(1, 32)), value)
        self.recorder.state.slots |= {_DESTINATION: token, _RESULT: result}

    def land(self) -> Value:
        state = self.recorder.state
        result = state.narrowed(state.slots[_RESULT])
        state.slots |= AT_REST
        return result
