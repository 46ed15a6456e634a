"""Where the members of a variable lie, from its type in the debug metadata."""

from collections.abc import Iterator
from typing import NamedTuple

from vestigia_nix.law.front.debug import DebugInfo, Fields, number_in, text_of

_ARRAY, _STRUCT, _UNION = (f"DW_TAG_{kind}_type" for kind in ("array", "structure", "union"))


class Extent(NamedTuple):
    """A member that is an array or a union, in bytes. A pointer into it may not leave it."""

    start: int
    size: int


class PathEnd(NamedTuple):
    """What an expression such as `g.keys[i]` names."""

    array: Extent | None  # The last member on the way that confines a pointer.
    decays: bool  # It is an array, and so stands for a pointer.


class Layout:
    def __init__(self, debug: DebugInfo, variable: Fields) -> None:
        self.debug = debug
        self.name = text_of(variable["name"])
        self.type = debug.plain(variable.get("type"))
        self.size = number_in(self.type, "size") // 8

    def arrays_at(self, offset: int, *, or_ending: bool = False) -> dict[Extent, set[str]]:
        """Those that hold a byte, outermost first, each with the names by which the source enters it."""
        found: dict[Extent, set[str]] = {}
        for byte in (offset - 1, offset) if or_ending and offset else (offset,):
            type_, start = self.type, 0
            while type_.get("tag") in (_ARRAY, _STRUCT):
                if type_["tag"] == _ARRAY:
                    type_, start = self._element(type_, start, byte)
                    continue
                holders = [m for m in self._members(type_, start) if m.start <= byte < m.start + m.size]
                if not holders:
                    break
                type_, start = holders[0].type, holders[0].start
                if array := self._extent(holders[0]):
                    found[array] = set(self._names(holders[0]))
        return found

    def follow(self, path: list[str], offset: int) -> PathEnd | None:
        """Where a path of members and subscripts (`[`) ends, or None if that is not at or around the offset."""
        type_, start, array, subscripts = self.type, 0, None, 0
        for step in path:
            if type_.get("tag") == _UNION or (array and type_.get("tag") not in (_ARRAY, _STRUCT)):
                return PathEnd(array, decays=True)  # Whatever follows stays inside the union.
            if type_.get("tag") == _ARRAY:
                subscripts += 1
                if step == "[" and subscripts < len(self.debug.elements(type_)):
                    continue
                (type_, start), subscripts = self._element(type_, start, offset), 0
                if step == "[":
                    continue
            while True:  # Through members without a name.
                member = next((m for m in self._members(type_, start) if step in self._names(m)), None)
                if not member or not member.start <= offset <= member.start + member.size:
                    return None
                type_, start, array = member.type, member.start, self._extent(member) or array
                if member.name:
                    break
                if type_.get("tag") == _UNION:
                    return PathEnd(array, decays=True)
        return PathEnd(array, decays=type_.get("tag") == _ARRAY)

    def _element(self, array: Fields, start: int, offset: int) -> tuple[Fields, int]:
        element = self.debug.plain(array.get("baseType"))
        step, last = number_in(element, "size") // 8 or 1, max(number_in(array, "size") // 8 - 1, 0)
        return element, start + min(offset - start, last) // step * step

    def _members(self, struct: Fields, start: int) -> Iterator["_Member"]:
        for member in self.debug.elements(struct) if struct.get("tag") in (_STRUCT, _UNION) else ():
            yield _Member(
                text_of(member["name"]) if "name" in member else "",
                self.debug.plain(member.get("baseType")),
                start + number_in(member, "offset") // 8,
                number_in(member, "size") // 8,
            )

    def _names(self, member: "_Member") -> list[str]:
        inner = () if member.name else self._members(member.type, 0)
        return [member.name, *(name for each in inner for name in self._names(each))]

    def _extent(self, member: "_Member") -> Extent | None:
        confines = member.type.get("tag") in (_ARRAY, _UNION) and 0 < member.size < self.size
        return Extent(member.start, member.size) if confines else None


class _Member(NamedTuple):
    name: str
    type: Fields
    start: int
    size: int
