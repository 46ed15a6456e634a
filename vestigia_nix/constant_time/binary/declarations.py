"""What debug information says of a function, beyond what its symbol can: where it is inlined, and what it takes."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from elftools.common.exceptions import DWARFError, ELFError
from elftools.elf.elffile import ELFFile

_MOST_READ_IN_FULL = 1 << 20  # Bytes of .debug_info. Of more, only the unit that defines the function is read.
_ORIGINS = ("DW_AT_abstract_origin", "DW_AT_specification")
_FLOAT = 4  # DW_ATE_float.


class Scalar(NamedTuple):
    size: int
    is_float: bool = False


class Declaration(NamedTuple):
    inlined_into: frozenset[str] = frozenset()
    parameters: tuple[Scalar, ...] = ()


@cache
def declaration_of(debug_file: Path, symbol: str, address: int) -> Declaration:
    """An empty one where there is no debug information."""
    declaration, callers = Declaration(), set()
    try:
        with ELFFile.load_from_path(os.fspath(debug_file)) as elf:
            for unit in _units(elf, address):
                for entry in unit.iter_DIEs():
                    if entry.tag == "DW_TAG_inlined_subroutine" and _symbol(entry) == symbol:
                        callers.add(_symbol(_enclosing_function(entry)))
                    elif entry.tag == "DW_TAG_subprogram" and _symbol(entry) == symbol:
                        parameters = [each for each in entry.iter_children() if each.tag == "DW_TAG_formal_parameter"]
                        if len(parameters) >= len(declaration.parameters):
                            declaration = Declaration(frozenset(), tuple(map(_scalar, parameters)))
    except (ELFError, DWARFError, KeyError):  # A program runs whatever its debug information holds.
        pass
    return declaration._replace(inlined_into=frozenset(callers - {symbol}))


def _units(elf: Any, address: int) -> Iterator[Any]:
    if not elf.get_section_by_name(".debug_info"):
        return
    dwarf = elf.get_dwarf_info(follow_links=False)
    ranges = dwarf.get_aranges() if dwarf.debug_info_sec.size > _MOST_READ_IN_FULL else None
    offset = ranges.cu_offset_at_addr(address) if ranges else None
    yield from dwarf.iter_CUs() if offset is None else [dwarf.get_CU_at(offset)]


def _having(entry: Any, attribute: str) -> Any:
    """The entry that has the attribute: this one, or the declaration that it stands for. Otherwise None."""
    while attribute not in entry.attributes:
        origin = next((name for name in _ORIGINS if name in entry.attributes), None)
        if not origin:
            return None
        entry = entry.get_DIE_from_attribute(origin)
    return entry


def _symbol(entry: Any) -> str:
    for attribute in ("DW_AT_linkage_name", "DW_AT_name"):
        if holder := _having(entry, attribute):
            return os.fsdecode(holder.attributes[attribute].value)
    return ""


def _enclosing_function(entry: Any) -> Any:
    while entry.tag != "DW_TAG_subprogram" and entry.get_parent():
        entry = entry.get_parent()
    return entry


def _scalar(entry: Any) -> Scalar:
    """The type of a parameter, past its typedefs and qualifiers."""
    while holder := _having(entry, "DW_AT_type"):
        entry = holder.get_DIE_from_attribute("DW_AT_type")
        if entry.tag.endswith(("pointer_type", "reference_type")):
            return Scalar(entry.cu["address_size"])
        if size := entry.attributes.get("DW_AT_byte_size"):
            encoding = entry.attributes.get("DW_AT_encoding")
            return Scalar(size.value, is_float=bool(encoding and encoding.value == _FLOAT))
    return Scalar(0)
