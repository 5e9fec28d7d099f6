"""Whether a value came back from JSON as it was sent.

`==` settles it for most types. It cannot see a lost time zone or a field that a class leaves out of
its equality, and it tells NaN from NaN, so those cases are compared part by part.
"""

import dataclasses
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from operator import attrgetter
from typing import Any, TypeAlias, get_origin
from uuid import UUID

import msgspec
from msgspec import inspect as nodes

Doubt: TypeAlias = Callable[[Any], bool]

_SCALARS = frozenset({str, int, bool, float, type(None), bytes, Decimal, UUID, date, timedelta})
_MOMENTS = (nodes.DateTimeType, nodes.TimeType)
_RECORDS = (nodes.DataclassType, nodes.StructType, nodes.NamedTupleType)


def is_model(cls: object) -> bool:
    """Whether `cls` is a pydantic model. Never imports pydantic."""
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(cls, type) and issubclass(cls, pydantic.BaseModel)


def parts(node: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Every type within a type from `msgspec.inspect`."""
    seen = set() if seen is None else seen
    if isinstance(node, nodes.Type | nodes.Field | tuple) and id(node) not in seen:
        seen.add(id(node))
        yield node
        for child in node if isinstance(node, tuple) else msgspec.structs.astuple(node):
            yield from parts(child, seen)


def _is_any(node: Any) -> bool:
    return isinstance(node, nodes.AnyType) or (isinstance(node, nodes.CustomType) and node.cls is object)


def _has_zone_rules(moment: datetime | time) -> bool:
    zone = moment.tzinfo
    return zone is not None and zone.utcoffset(None) is None


def _equality_is_blind(node: Any) -> bool:
    if isinstance(node, _MOMENTS):
        return True
    if isinstance(node, nodes.CustomType):
        return is_model(node.cls)
    if not isinstance(node, _RECORDS):
        return False
    cls: Any = get_origin(node.cls) or node.cls
    code = getattr(cls.__eq__, "__code__", None)
    if code is None:
        return False
    # dataclasses and attrs compile the methods that they generate from text, so these have no file.
    generated = "__eq__" in vars(cls) and code.co_filename.startswith(("<string>", "<attrs"))
    return not (
        generated
        and all(field.compare for field in getattr(cls, "__dataclass_fields__", {}).values())
        and all(field.eq and not field.eq_key for field in getattr(cls, "__attrs_attrs__", ()))
    )


def _in_model(values: Iterable[Any]) -> bool:
    """The quick test inside a pydantic model, whose field types msgspec does not know."""
    for value in values:
        cls = type(value)
        if cls in _SCALARS:
            continue
        if cls is datetime or cls is time:
            doubtful = _has_zone_rules(value)
        elif cls in (list, tuple, set, frozenset):
            doubtful = _in_model(value)
        elif cls is dict:
            doubtful = _in_model(value) or _in_model(value.values())
        elif cls.__eq__ is sys.modules["pydantic"].BaseModel.__eq__:
            doubtful = _in_model(value.__dict__.values())
        else:
            doubtful = not isinstance(value, Enum)
        if doubtful:
            return True
    return False


def doubt(node: Any, above: tuple[int, ...] = ()) -> Doubt | None:
    """A quick test for the values of a type that `==` cannot vouch for. None if there are none."""
    if not any(map(_equality_is_blind, parts(node))):
        return None
    if isinstance(node, _MOMENTS):
        return _has_zone_rules
    if isinstance(node, nodes.CustomType):
        return lambda value: _in_model((value,))
    if id(node) not in above and not _equality_is_blind(node):
        above = (*above, id(node))
        match node:
            case nodes.UnionType(types=(only, nodes.NoneType()) | (nodes.NoneType(), only)):
                if present := doubt(only, above):
                    return lambda value: value is not None and present(value)
            case nodes.CollectionType(item_type=item):
                if each := doubt(item, above):
                    return lambda value: any(map(each, value))
            case nodes.DataclassType(fields=fields) | nodes.StructType(fields=fields):
                tests = [(attrgetter(f.name), test) for f in fields if (test := doubt(f.type, above))]

                def any_field(value: Any) -> bool:
                    for get, test in tests:
                        if (field := get(value)) is not msgspec.UNSET and test(field):
                            return True
                    return False

                return any_field
    return lambda value: True


def _members(node: Any) -> list[Any]:
    if isinstance(node, nodes.Metadata):
        return _members(node.type)
    if isinstance(node, nodes.UnionType):
        return [member for option in node.types for member in _members(option)]
    return [node]


def _child(node: Any, got: Any, key: Any) -> Any:
    """The type of one item or field of `got`. None inside a pydantic model, where it is not known."""
    for member in _members(node):
        if _is_any(member):
            return member
        match member:
            case nodes.CollectionType() if isinstance(got, list | tuple):
                return member.item_type
            case nodes.TupleType() if isinstance(got, tuple):
                return member.item_types[key]
            case nodes.DictType() if isinstance(got, dict):
                return member.value_type
            case nodes.NamedTupleType() if isinstance(got, tuple):
                return member.fields[key].type
            case nodes.TypedDictType() if isinstance(got, dict):
                return next(field.type for field in member.fields if field.name == key)
            case nodes.DataclassType() | nodes.StructType():
                if type(got) is (get_origin(member.cls) or member.cls):
                    return next((field.type for field in member.fields if field.name == key), None)
    return None


def _fields(value: Any) -> dict[str, Any] | None:
    cls = type(value)
    if is_model(cls):
        declared = {name: value.__dict__.get(name) for name in cls.model_fields}
        return {**declared, **(value.__pydantic_extra__ or {}), **(value.__pydantic_private__ or {})}
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    if dataclasses.is_dataclass(cls):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(cls)}
    if hasattr(cls, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name, None) for field in cls.__attrs_attrs__}
    return None


def _class(value: Any) -> Any:
    cls = type(value)
    return (cls.__pydantic_generic_metadata__["origin"] or cls) if is_model(cls) else cls


def difference(sent: Any, got: Any, node: Any = None, path: str = "$") -> str | None:
    """Where and how `got` is not `sent`, in words that quote no value. None if they are the same."""
    if type(sent) is type(got) and type(sent) in _SCALARS and sent == got:
        return None
    if isinstance(sent, msgspec.Raw):
        return None
    untyped = any(map(_is_any, _members(node)))
    pairs: Iterator[tuple[Any, str, Any, Any]]
    if isinstance(sent, list | tuple) and isinstance(got, list | tuple) and len(sent) == len(got):
        # A tuple is a fair `Sequence`, which msgspec cannot tell from a list.
        if untyped and isinstance(sent, tuple):
            return _changed(sent, got, path, untyped)
        pairs = ((i, f"[{i}]", item, got[i]) for i, item in enumerate(sent))
    elif isinstance(sent, dict) and isinstance(got, dict):
        if sent.keys() != got.keys():
            return (
                f"the dict at `{path}` would arrive with other keys. JSON keys are text unless the type "
                "hint says otherwise, and a TypedDict keeps only the keys that it declares"
            )
        pairs = ((key, "[...]", item, got[key]) for key, item in sent.items())
    elif (fields := _fields(sent)) is not None and _class(sent) is _class(got):
        others = _fields(got) or {}
        pairs = ((name, f".{name}", item, others.get(name)) for name, item in fields.items())
    else:
        return _leaf_difference(sent, got, path, untyped)
    for key, step, one, other in pairs:
        if found := difference(one, other, _child(node, got, key), path + step):
            return found
    return _loss_in_keys(sent, path) if isinstance(sent, dict) else None


def _leaf_difference(sent: Any, got: Any, path: str, untyped: bool) -> str | None:
    if isinstance(sent, datetime | time) and _has_zone_rules(sent):
        return (
            f"the time at `{path}` would lose its zone's daylight-saving rules. Send "
            "value.astimezone(UTC), and the zone's name beside it if that is needed"
        )
    if sent == got and _fields(sent) is None:
        return _loss_in_keys(sent, path) if isinstance(sent, set | frozenset) else None
    both_nan = sent != sent and got != got
    # Such as a lock that a model builds for itself: it never travels, and equals only itself.
    opaque = _class(sent).__eq__ is object.__eq__ and not isinstance(sent, Enum)
    if type(sent) is type(got) and (both_nan or opaque):
        return None
    return _changed(sent, got, path, untyped)


def _loss_in_keys(keys: Iterable[Any], path: str) -> str | None:
    """Keys are paired by equality, so all that is left to find is what equality cannot see."""
    return next(filter(None, (difference(key, key, None, f"{path}[...]") for key in keys)), None)


def _changed(sent: Any, got: Any, path: str, untyped: bool) -> str:
    start = f"the {type(sent).__qualname__} at `{path}`"
    if isinstance(sent, float) and got is None:
        return f"{start} is NaN or infinite, which JSON cannot hold"
    if type(sent) is type(got):
        return (
            f"{start} would arrive with another value. Its class may leave it out of JSON, mask it, or "
            "change it each time it is built"
        )
    advice = "It has no type hint, or Any: add the hint" if untyped else "Pass the type that the hint names"
    return f"{start} would arrive as {type(got).__qualname__}. {advice}"
