"""One value of a declared type, as JSON."""

import json
import sys
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec
import msgspec.inspect

from swfkit.errors import PayloadError

T = TypeVar("T")

_MASKED_SECRET = '"**********"'


def _is_model(cls: type) -> bool:
    pydantic = sys.modules.get("pydantic")
    return pydantic is not None and isinstance(cls, type) and issubclass(cls, pydantic.BaseModel)


def _encode_model(value: Any) -> Any:
    if not _is_model(type(value)):
        raise TypeError(f"{type(value).__qualname__} is not a serialisable type")
    text = value.model_dump_json(by_alias=True, round_trip=True)
    if _MASKED_SECRET in text and type(value).model_validate_json(text) != value:
        raise TypeError(f"{type(value).__qualname__} has a secret field, which pydantic would mask")
    return msgspec.json.decode(text)


def _decode_model(cls: Any, value: Any) -> Any:
    try:
        return cls.model_validate_json(msgspec.json.encode(value))
    except sys.modules["pydantic"].ValidationError as error:
        # pydantic's own text quotes the input, and errors end up in logs.
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ValueError(f"Invalid {cls.__name__}: {'; '.join(problems)}") from None


_encode = msgspec.json.Encoder(enc_hook=_encode_model).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_encode_model, order="deterministic").encode


def _parts(node: Any, seen: set[int]) -> Iterator[Any]:
    if isinstance(node, msgspec.inspect.Type | msgspec.inspect.Field | tuple) and id(node) not in seen:
        seen.add(id(node))
        yield node
        for child in node if isinstance(node, tuple) else map(node.__getattribute__, node.__struct_fields__):
            yield from _parts(child, seen)


class JsonType(Generic[T]):
    """Encodes and decodes the values of one type hint. `what` names them in errors."""

    def __init__(self, hint: Any, what: str) -> None:
        self._what = what
        hint = Any if hint is object else hint
        try:
            parts = list(_parts(msgspec.inspect.type_info(hint), set()))
            for part in parts:
                if isinstance(part, msgspec.inspect.CustomType) and not _is_model(part.cls):
                    raise TypeError(f"{getattr(part.cls, '__qualname__', part.cls)} has no JSON form")
            self._decode = msgspec.json.Decoder(hint, dec_hook=_decode_model).decode
        except TypeError as error:
            raise TypeError(
                f"The type of {what} cannot be serialised: {error}. Use dataclasses, attrs, TypedDict, "
                "msgspec or pydantic classes, enums, dates, UUID, Decimal, bytes and containers of them."
            ) from None
        floats = (msgspec.inspect.FloatType, msgspec.inspect.AnyType, msgspec.inspect.CustomType)
        self._may_hold_floats = any(isinstance(part, floats) for part in parts)

    def encode(self, value: Any) -> str:
        """The value's JSON, once it is certain that the receiver can decode it."""
        try:
            data = _encode(value)
            if self._may_hold_floats and b"null" in data:
                # msgspec writes NaN and infinity as null.
                json.dumps(msgspec.to_builtins(value, enc_hook=_encode_model, str_keys=True), allow_nan=False)
            self._decode(data)
        except (TypeError, ValueError, msgspec.MsgspecError, RecursionError) as error:
            raise PayloadError(f"Cannot encode {self._what}: {error}") from None
        return data.decode()

    def decode(self, text: str | msgspec.Raw) -> T:
        """The value that `text` holds."""
        try:
            value: T = self._decode(text)
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            raise PayloadError(f"Cannot decode {self._what}: {error}") from None
        return value


def same_value(first: object, second: object) -> bool:
    """Whether two decoded values are equal, even if their classes define no equality."""
    return first == second or _encode_sorted(first) == _encode_sorted(second)
