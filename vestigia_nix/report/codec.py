"""Writes typed records as JSON, and reads them back. The dataclasses are the only statement of the format.

A field without a default is required, and is written even when it is None. A field whose default is None is left out
while it is None. A trailing underscore, as in `from_`, is not part of the name. Fields that a later version added are
kept when a record is read, and written again.
"""

import dataclasses
import re
from abc import ABC
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin, get_type_hints

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"

JSON_NAMES: dict[object, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "an object",
    NoneType: "null",
}
_PLAIN = frozenset({str, int, float, bool, NoneType})
_UNKNOWN_FIELDS = "_unknown_fields"


class Matching(NamedTuple):
    """In `Annotated`, a regular expression that a whole string must match. A string there is a description."""

    pattern: str


class AtLeast(NamedTuple):
    """In `Annotated`, the length that a list must have."""

    items: int


class Field(NamedTuple):
    attribute: str
    key: str
    type: Any
    is_required: bool
    is_left_out_if_none: bool = False
    is_derived: bool = False  # It is written for other readers, and follows from the rest.


class Mismatch(Exception):
    """A JSON value that does not have the type of its place."""

    def __init__(self, complaint: str, path: str = "") -> None:
        self.complaint, self.path = complaint, path

    def __str__(self) -> str:
        return f"{self.path} {self.complaint}"

    def within(self, step: str) -> "Mismatch":
        return Mismatch(self.complaint, step + self.path)


def is_record(annotation: Any) -> bool:
    return isinstance(annotation, type) and (dataclasses.is_dataclass(annotation) or hasattr(annotation, "_fields"))


@cache
def fields_of(record: Any) -> list[Field]:
    """Those of a dataclass or a named tuple, after the properties that its class variable `DERIVED` names."""
    hints = get_type_hints(record, include_extras=True)
    if not dataclasses.is_dataclass(record):
        return [Field(name, name, hints[name], is_required=True) for name in record._fields]
    found = [
        Field(name, name, get_type_hints(getattr(record, name).fget)["return"], is_required=True, is_derived=True)
        for name in getattr(record, "DERIVED", ())
    ]
    for each in dataclasses.fields(record):
        has_default = each.default is not dataclasses.MISSING or each.default_factory is not dataclasses.MISSING
        is_required = not has_default or not each.init or each.name == "kind"
        key = each.name.removesuffix("_")
        found.append(Field(each.name, key, hints[each.name], is_required, each.default is None, not each.init))
    return found


def encode(value: Any) -> Any:
    """A record, or a collection of them, as the lists, dictionaries and scalars of JSON."""
    kind: type = type(value)
    if kind in _PLAIN:
        return value
    if kind is list or kind is tuple:
        return [item if type(item) in _PLAIN else encode(item) for item in value]
    if kind is dict:
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, Enum):
        return value.value
    written = {}
    for attribute, key, _, _, is_left_out_if_none, _ in fields_of(kind):
        item = getattr(value, attribute)
        if item is not None or not is_left_out_if_none:
            written[key] = item if type(item) in _PLAIN else encode(item)
    written.update(getattr(value, _UNKNOWN_FIELDS, ()))
    return written


def decode(annotation: Any, value: object) -> Any:
    """Raises Mismatch, which says where the value differs from the type."""
    return _reader(annotation)(value)


def alternatives(annotation: Any) -> Sequence[Any]:
    """The members of a union. A class that derives directly from ABC stands for the union of its subclasses."""
    if get_origin(annotation) in (Union, UnionType):
        return get_args(annotation)
    if ABC in getattr(annotation, "__bases__", ()):
        return sorted(annotation.__subclasses__(), key=lambda subclass: subclass.__name__)
    return ()


def choices(annotation: Any) -> list[Any]:
    """The values of a literal or an enumeration."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [each.value for each in annotation] if isinstance(annotation, type) and issubclass(annotation, Enum) else []


def json_type(annotation: Any) -> Any:
    """The Python type that a JSON parser gives to values of an annotation."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return json_type(get_args(annotation)[0])
    if is_record(annotation):
        return dict
    if values := choices(annotation):
        return type(values[0])
    return list if origin in (tuple, Sequence) else origin or annotation


_Reader = Callable[[Any], Any]


@cache
def _reader(annotation: Any) -> _Reader:
    """Makes a function for each type once, since a report can have a million values."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is object:
        return lambda value: value
    if members := alternatives(annotation):
        return _union_reader(members)
    if origin is Annotated:
        return _constrained_reader(*arguments)
    if is_record(annotation):
        return _record_reader(annotation)
    if origin in (list, Sequence):
        return _list_reader(arguments[0])
    wanted, allowed = json_type(annotation), choices(annotation)

    def read(value: Any) -> Any:
        if type(value) is not wanted:
            raise _wrong_type(wanted)
        if allowed:
            if value not in allowed:
                raise Mismatch(f"is {value!r}, which is none of {', '.join(map(str, allowed))}")
            return value if origin is Literal else annotation(value)
        if origin is tuple:
            if len(value) != len(arguments):
                raise Mismatch(f"must have {len(arguments)} items")
            return tuple(_reader(each)(item) for each, item in zip(arguments, value, strict=True))
        return _read_mapping(_reader(arguments[1]), value) if origin is dict else value

    return read


def _wrong_type(*wanted: object) -> Mismatch:
    return Mismatch(f"must be {' or '.join(JSON_NAMES[each] for each in wanted)}")


def _list_reader(annotation: Any) -> _Reader:
    def read(value: Any) -> list[Any]:
        if type(value) is not list:
            raise _wrong_type(list)
        if not value:
            return value
        read_item, items = _reader(annotation), []  # Not looked up earlier, since a report may hold reports.
        try:
            for item in value:
                items.append(read_item(item))
        except Mismatch as mismatch:
            raise mismatch.within(f"[{len(items)}]") from None
        return items

    return read


def _read_mapping(read_item: _Reader, value: dict[str, Any]) -> dict[str, Any]:
    items = {}
    for key, item in value.items():
        try:
            items[key] = read_item(item)
        except Mismatch as mismatch:
            raise mismatch.within(f".{key}") from None
    return items


def _scalars_of(annotation: Any) -> frozenset[type]:
    """The types whose values an annotation takes as they are. Most values are such, and so need no reader."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated and all(isinstance(note, str) for note in arguments[1:]):
        return _scalars_of(arguments[0])
    return _PLAIN.intersection(alternatives(annotation) or [annotation])


def _record_reader(record: Any) -> _Reader:
    known = {field.key for field in fields_of(record)}
    required = {field.key for field in fields_of(record) if field.is_required}
    stored = [
        (field.attribute, field.key, _scalars_of(field.type), _reader(field.type))
        for field in fields_of(record)
        if not field.is_derived
    ]

    def read(value: Any) -> Any:
        if type(value) is not dict:
            raise _wrong_type(dict)
        if not required <= value.keys():
            raise Mismatch(f"lacks a field: {', '.join(sorted(required - value.keys()))}")
        arguments = {}
        try:
            for attribute, key, scalars, read_field in stored:
                if key in value:
                    item = value[key]
                    arguments[attribute] = item if type(item) in scalars else read_field(item)
        except Mismatch as mismatch:
            raise mismatch.within(f".{key}") from None
        made = record(**arguments)
        if not known.issuperset(value) and dataclasses.is_dataclass(record):
            vars(made)[_UNKNOWN_FIELDS] = {key: item for key, item in value.items() if key not in known}
        return made

    return read


def _union_reader(members: Sequence[Any]) -> _Reader:
    """Members are told apart by their JSON type, and several records by their field `kind`."""
    records = list(filter(is_record, members))
    by_kind = {
        kind: record
        for record in (records if len(records) > 1 else [])
        for field in fields_of(record)
        if field.key == "kind"
        for kind in choices(field.type)
    }

    def read_by_kind(value: dict[str, Any]) -> Any:
        kind = value.get("kind")
        if not isinstance(kind, str) or kind not in by_kind:
            raise Mismatch(f"is {kind!r}, which is none of {', '.join(by_kind)}", ".kind")
        return _reader(by_kind[kind])(value)

    by_type = {json_type(each): read_by_kind if by_kind and is_record(each) else _reader(each) for each in members}

    def read(value: Any) -> Any:
        if type(value) not in by_type:
            raise _wrong_type(*by_type)
        return by_type[type(value)](value)

    return read


def _constrained_reader(annotation: Any, *notes: object) -> _Reader:
    read_plain = _reader(annotation)
    patterns = [re.compile(note.pattern) for note in notes if isinstance(note, Matching)]
    least = max((note.items for note in notes if isinstance(note, AtLeast)), default=0)

    def read(value: Any) -> Any:
        result = read_plain(value)
        for pattern in patterns:
            if not pattern.fullmatch(result):
                raise Mismatch(f"must match {pattern.pattern}")
        if least and len(result) < least:
            raise Mismatch(f"must have at least {least} item(s)")
        return result

    return read if patterns or least else read_plain
