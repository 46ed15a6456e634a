"""What debug information says of a function, beyond what its symbol can: where it is inlined, and what it takes."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from math import prod
from pathlib import Path
from typing import Any, Literal, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.dwarf import constants
from elftools.elf.elffile import ELFFile

_LINKS_TO_DECLARATION = ("DW_AT_abstract_origin", "DW_AT_specification")
_DW_LANG_C17 = 0x2C
_DIALECTS_OF_C = (
    constants.DW_LANG_C89,
    constants.DW_LANG_C,
    constants.DW_LANG_C99,
    constants.DW_LANG_C11,
    _DW_LANG_C17,
)


class Parameter(NamedTuple):
    name: str = ""
    kind: Literal["integer", "pointer", "float", "structure"] = "integer"
    size: int = 0


class Declaration(NamedTuple):
    parameters: tuple[Parameter, ...] = ()
    result: Parameter = Parameter()
    is_c: bool = True
    is_rewritten: bool = False  # The compiler dropped or changed parameters, but kept the symbol.
    is_defined: bool = False  # Otherwise this is at best a caller's prototype, and `inlined_into` may lack functions.
    inlined_into: frozenset[str] = frozenset()


@cache
def declaration_of(debug_file: Path, symbol: str, address: int) -> Declaration | None:
    """None where there is no debug information."""
    try:
        with ELFFile.load_from_path(os.fspath(debug_file)) as elf:
            if not elf.get_section_by_name(".debug_info"):
                return None
            entries = list(_entries_for(elf.get_dwarf_info(follow_links=False), symbol))
            functions = [each for each in entries if each.tag == "DW_TAG_subprogram"]
            if not functions:
                return None
            function = max(functions, key=lambda each: (_value(each, "DW_AT_low_pc") == address, _is_definition(each)))
            callers = {_symbol(_enclosing_function(each)) for each in entries if each.tag != "DW_TAG_subprogram"}
            return _declared_by(function)._replace(inlined_into=frozenset(callers - {symbol}))
    except (
        ELFError,
        DWARFError,
        KeyError,
        NotImplementedError,
    ):  # A program runs whatever its debug information holds.
        return None


def _entries_for(dwarf: Any, symbol: str) -> Iterator[Any]:
    """Those of the function and of its inlined copies.

    Parsing takes seconds for each megabyte, so a search of the raw bytes first finds the units that may have any.
    """
    info = dwarf.debug_info_sec.stream.getvalue()
    places, seen = list(_places_naming(dwarf, info, symbol)), set()
    while places:
        unit = dwarf.get_CU_containing(places.pop())
        if unit.cu_offset in seen:
            continue
        seen.add(unit.cu_offset)
        for entry in unit.iter_DIEs():
            if entry.tag in ("DW_TAG_subprogram", "DW_TAG_inlined_subroutine") and _symbol(entry) == symbol:
                yield entry
                if entry.tag == "DW_TAG_subprogram":  # After link-time optimisation, other units refer to it.
                    places += _occurrences(entry.offset.to_bytes(4, "little"), info)


def _places_naming(dwarf: Any, info: bytes, symbol: str) -> Iterator[int]:
    """A unit spells out a name, or has its offset in the table of strings, or has an index into a table of offsets."""
    name = os.fsencode(symbol) + b"\0"
    yield from _occurrences(name, info)
    strings, offsets = (
        each.stream.getvalue() if each else b"" for each in (dwarf.debug_str_sec, dwarf.debug_str_offsets_sec)
    )
    for reference in (start.to_bytes(4, "little") for start in _occurrences(name, strings)):
        yield from _occurrences(reference, info)
        if slots := _occurrences(reference, offsets):
            units = {_value(unit.get_top_DIE(), "DW_AT_str_offsets_base") or 0: unit for unit in dwarf.iter_CUs()}
            bases = sorted(units)
            yield from (units[bases[bisect_right(bases, slot) - 1]].cu_offset for slot in slots)


def _occurrences(wanted: bytes, section: bytes) -> list[int]:
    # All but the first byte are only looked ahead at, so that occurrences may overlap.
    pattern = re.escape(wanted[:1]) + b"(?=" + re.escape(wanted[1:]) + b")"
    return [match.start() for match in re.finditer(pattern, section)]


def _declared_by(function: Any) -> Declaration:
    as_written = function  # An optimised instance may leave parameters out.
    while "DW_AT_abstract_origin" in as_written.attributes:
        as_written = as_written.get_DIE_from_attribute("DW_AT_abstract_origin")
    conventions = [_value(each, "DW_AT_calling_convention") for each in (function, as_written)]
    return Declaration(
        parameters=tuple(_typed(each) for each in as_written.iter_children() if each.tag == "DW_TAG_formal_parameter"),
        result=_typed(as_written),
        is_c=_value(as_written.cu.get_top_DIE(), "DW_AT_language") in _DIALECTS_OF_C,
        is_rewritten=constants.DW_CC_nocall in conventions,
        is_defined=_is_definition(function),
    )


def _is_definition(function: Any) -> bool:
    return "DW_AT_declaration" not in function.attributes


def _value(entry: Any, attribute: str) -> Any:
    return entry.attributes[attribute].value if attribute in entry.attributes else None


def _having(entry: Any, attribute: str) -> Any:
    """The entry that has the attribute: this one, or the declaration that it stands for. Otherwise None."""
    while attribute not in entry.attributes:
        link = next((name for name in _LINKS_TO_DECLARATION if name in entry.attributes), None)
        if not link:
            return None
        entry = entry.get_DIE_from_attribute(link)
    return entry


def _text(entry: Any, attribute: str) -> str:
    named = _having(entry, attribute)
    text = _value(named, attribute) if named else None
    return os.fsdecode(text) if isinstance(text, bytes) else ""  # A number, if dwz moved the text to another file.


def _symbol(entry: Any) -> str:
    return _text(entry, "DW_AT_linkage_name") or _text(entry, "DW_AT_name")


def _enclosing_function(entry: Any) -> Any:
    while entry.tag != "DW_TAG_subprogram" and entry.get_parent():
        entry = entry.get_parent()
    return entry


def _typed(entry: Any) -> Parameter:
    """A parameter or a result, with the type that is left after its typedefs and qualifiers."""
    name = _text(entry, "DW_AT_name")
    while typed := _having(entry, "DW_AT_type"):
        entry = typed.get_DIE_from_attribute("DW_AT_type")
        if entry.tag.endswith(("pointer_type", "reference_type")):
            return Parameter(name, "pointer", entry.cu["address_size"])
        if entry.tag == "DW_TAG_array_type":  # Rust passes arrays by value.
            counts = (_value(dimension, "DW_AT_count") or 1 for dimension in entry.iter_children())
            return Parameter(name, "structure", _typed(entry).size * prod(counts))
        if size := _value(entry, "DW_AT_byte_size"):
            if entry.tag.endswith(("structure_type", "class_type", "union_type")):
                return Parameter(name, "structure", size)
            is_float = _value(entry, "DW_AT_encoding") == constants.DW_ATE_float
            return Parameter(name, "float" if is_float else "integer", size)
    return Parameter(name)
