"""One value of a declared type, as JSON."""

import json
import re
import sys
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec
import msgspec.inspect

from swfkit.errors import PayloadError
from swfkit.payloads.defaults import pinner
from swfkit.payloads.fidelity import difference, doubt, is_model, parts

T = TypeVar("T")

_MASKED_SECRET = '"**********"'
_BAD_DATA = (
    TypeError,
    ValueError,
    msgspec.MsgspecError,
    RecursionError,
    # What a class's own checks raise. Anything else, such as a NameError, is a bug in the code.
    AssertionError,
    ArithmeticError,
    LookupError,
)
_QUOTED_VALUE = re.compile(r"^(Invalid (?:enum )?value) .*?( - at `[^`]*`)?$", re.DOTALL)


def _dump_model(value: Any, by_alias: bool) -> str:
    if not is_model(type(value)):
        raise TypeError(f"{type(value).__qualname__} is not a serialisable type")
    # pydantic's warnings quote the value.
    text: str = value.model_dump_json(by_alias=by_alias, round_trip=True, warnings=False)
    if _MASKED_SECRET in text and _decode_model(type(value), msgspec.Raw(text)) != value:
        raise TypeError(f"{type(value).__qualname__} has a secret field, which pydantic would mask")
    return text


def _encoder(*, by_alias: bool) -> Callable[[Any], bytes]:
    return msgspec.json.Encoder(enc_hook=lambda value: msgspec.Raw(_dump_model(value, by_alias))).encode


_encode = _encoder(by_alias=True)
_encode_by_name = _encoder(by_alias=False)


def _decode_model(cls: Any, value: Any) -> Any:
    if cls is object:
        return value
    try:
        return cls.model_validate_json(msgspec.json.encode(value), by_alias=True, by_name=True)
    except sys.modules["pydantic"].ValidationError as error:
        # pydantic's own text quotes the input, and errors end up in logs.
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        raise ValueError(f"Invalid {cls.__name__}: {'; '.join(problems)}") from None


def _reason(error: Exception) -> str:
    if isinstance(error, UnicodeEncodeError):
        return "it holds a lone surrogate, which is not valid Unicode"
    if isinstance(error, RecursionError):
        return "it is nested too deeply, or contains itself"
    if isinstance(error, AssertionError | ArithmeticError | LookupError):
        return f"its class raised {type(error).__name__}"
    return _QUOTED_VALUE.sub(r"\1\2", str(error))


class JsonType(Generic[T]):
    """Encodes and decodes the values of one type hint. `what` names them in errors.

    A value that would not be decoded as itself is refused. The exception is a bare `Any`, which takes
    whatever has a JSON form, for a reader who knows the type; `exact` says that no reader does.
    """

    def __init__(self, hint: Any, what: str, *, exact: bool = False) -> None:
        self._what = what
        hint = Any if hint is object else hint
        self._exact = exact or hint is not Any
        try:
            self._type = msgspec.inspect.type_info(hint)
            custom = [part.cls for part in parts(self._type) if isinstance(part, msgspec.inspect.CustomType)]
            for cls in custom:
                if cls is not object and not is_model(cls):
                    raise TypeError(f"{getattr(cls, '__qualname__', cls)} has no JSON form")
            self._decode = msgspec.json.Decoder(hint, dec_hook=_decode_model).decode
        except TypeError as error:
            raise TypeError(
                f"The type of {what} cannot be serialised: {error}. Use dataclasses, attrs, TypedDict, "
                "msgspec or pydantic classes, enums, dates, UUID, Decimal, bytes and containers of them. "
                "Classes in one union must be msgspec Structs with tag=True, or sit in a pydantic model."
            ) from None
        self._has_models = any(map(is_model, custom))
        self._doubt = doubt(self._type)
        self._pin_defaults = pinner(self._type)

    def encode(self, value: Any) -> str:
        """The value's JSON, once it is certain that the receiver will decode it as it is."""
        try:
            if not self._exact:
                return _plain_json(value)
            if self._pin_defaults:
                self._pin_defaults(value)
            try:
                return self._verified(value, _encode(value))
            except _BAD_DATA:
                if not self._has_models:
                    raise
                # A model need not read the aliases that it writes.
                return self._verified(value, _encode_by_name(value))
        except _BAD_DATA as error:
            raise PayloadError(f"Cannot encode {self._what}: {_reason(error)}") from None

    def _verified(self, value: Any, data: bytes) -> str:
        back = self._decode(data)
        doubtful = back != value or (self._doubt is not None and self._doubt(value))
        if doubtful and (problem := difference(value, back, self._type)):
            raise ValueError(f"{problem}.")
        return data.decode()

    def decode(self, text: str | msgspec.Raw) -> T:
        """The value that `text` holds."""
        try:
            value: T = self._decode(text)
            if self._pin_defaults:
                self._pin_defaults(value)
        except _BAD_DATA as error:
            raise PayloadError(f"Cannot decode {self._what}: {_reason(error)}") from None
        return value


def _model_fields(value: Any) -> Any:
    return value.model_dump(round_trip=True, warnings=False) if is_model(type(value)) else None


def _plain_json(value: Any) -> str:
    data = _encode(value)
    if b"null" in data:
        # msgspec writes NaN and infinity as null.
        json.dumps(msgspec.to_builtins(value, enc_hook=_model_fields, str_keys=True), allow_nan=False)
    return data.decode()


def same_value(first: object, second: object) -> bool:
    """Whether two decoded values are equal, even if their classes define no equality."""
    return first == second or difference(first, second) is None


PROGRESS: JsonType[Any] = JsonType(Any, "the progress")
"""The wire form of an activity's progress."""
