"""Keeps the defaults of dataclass fields from dropping out of JSON.

msgspec decodes a missing field by leaving the class's default to show through, and encodes only what
an instance holds itself. A value that was passed on would then take the next reader's default.
"""

import inspect
from collections.abc import Callable
from typing import Any, get_origin

from msgspec import inspect as nodes

from swfkit.payloads.fidelity import parts


def _class_defaults(node: Any) -> dict[str, Any]:
    """The defaults that a type's instances can show without holding. Slots and factories have none."""
    if not isinstance(node, nodes.DataclassType):
        return {}
    cls = get_origin(node.cls) or node.cls
    return {f.name: f.default for f in node.fields if inspect.getattr_static(cls, f.name, f) is f.default}


def pinner(node: Any) -> Callable[[Any], None] | None:
    """What copies class defaults into each dataclass within a value of a type. None if it has none."""
    holders = {id(part) for part in parts(node) if _class_defaults(part)}
    if not holders:
        return None
    plans: dict[type, tuple[dict[str, Any], set[str]]] = {}
    for part in parts(node):
        if isinstance(part, nodes.DataclassType | nodes.StructType):
            _, inner = plans.setdefault(get_origin(part.cls) or part.cls, (_class_defaults(part), set()))
            inner.update(f.name for f in part.fields if not holders.isdisjoint(map(id, parts(f.type))))

    def pin(value: Any) -> None:
        if plan := plans.get(type(value)):
            defaults, inner = plan
            if defaults and not defaults.keys() <= (held := value.__dict__).keys():
                held.update(defaults | held)
            for name in inner:
                pin(getattr(value, name, None))
        elif isinstance(value, list | tuple | set | frozenset | dict):
            for item in value.values() if isinstance(value, dict) else value:
                pin(item)

    return pin
