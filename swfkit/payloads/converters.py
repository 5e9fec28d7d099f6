"""A function's arguments and result, as the `input` and `result` of a task or run."""

import inspect
import typing
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec

from swfkit.errors import PayloadError
from swfkit.payloads.codecs import sendable
from swfkit.payloads.values import JsonType, same_value
from swfkit.protocol import stored

Meta = TypeVar("Meta", stored.ActivityMeta, stored.WorkflowMeta)
Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class Converter(ABC):
    """The wire form of one function. Pass a subclass as `converter=`."""

    foreign: bool
    """The other side may not be swfkit, so neither `"$"` nor codecs apply."""

    def __init__(self, fn: Callable[..., Any], name: str) -> None:
        self._name = name
        self._signature = inspect.signature(fn)
        self._hints = typing.get_type_hints(fn, include_extras=True)
        self.returns_nothing = self._hints.get("return") is type(None)
        for parameter in self._signature.parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(
                    f"{name} takes {parameter}, but arguments travel by name. Use a list or dict."
                )

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        try:
            return self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._name}{self._signature}: {error}") from None

    @abstractmethod
    def encode_input(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        """Check and encode the arguments of a call."""

    @abstractmethod
    def decode_input(self, text: str | None) -> Arguments:
        """The positional and keyword arguments to call the function with."""

    @abstractmethod
    def encode_result(self, value: Any) -> str:
        """Check and encode a return value."""

    @abstractmethod
    def decode_result(self, text: str | None) -> Any:
        """The return value."""

    def with_meta(self, text: str, meta: msgspec.Struct) -> str:
        """An encoded input with swfkit's own data added, where the form has room for it."""
        return text

    def read_meta(self, text: str | None, kind: type[Meta]) -> Meta:
        """swfkit's own data in an input; the defaults if there is none."""
        return kind()

    def same_input(self, recorded: str | None, text: str) -> bool:
        """Whether an input from history holds the arguments that `text` does."""
        return (recorded or "") == text

    def unknown_member(self, text: str | None) -> str | None:
        """A parameter or field in an input from swfkit that this code lacks, and so would act without."""
        return None


class _Envelope(msgspec.Struct, rename={"meta": "$"}):
    meta: msgspec.Raw = stored.NO_JSON


class Json(Converter):
    """The default: one JSON object keyed by parameter name in, bare JSON out."""

    foreign = False

    def __init__(self, fn: Callable[..., Any], name: str) -> None:
        super().__init__(fn, name)
        parameters = self._signature.parameters.values()
        self._positional = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]
        self._keyword = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]
        fields: list[Any] = [(p.name, self._hints.get(p.name, Any), _default(p)) for p in parameters]
        # An argument that was dropped in silence, such as a misspelt dry_run, would change the call.
        shape = msgspec.defstruct(
            "Arguments",
            [*fields, ("swfkit_meta", msgspec.Raw, stored.NO_JSON)],
            rename={"swfkit_meta": "$"},
            kw_only=True,
            forbid_unknown_fields=True,
        )
        self._input: JsonType[Any] = JsonType(shape, f"the arguments of {name}")
        self._result: JsonType[Any] = JsonType(
            self._hints.get("return", Any), f"the result of {name}", exact=True
        )
        self._calls: dict[tuple[str, ...], tuple[type, JsonType[Any]]] = {}
        self._full_call = self._call(tuple(self._signature.parameters))

    def _call(self, names: tuple[str, ...]) -> tuple[type, JsonType[Any]]:
        """The form of a call that passes these parameters. Defaults are the receiver's to fill in."""
        if names not in self._calls:
            shape = msgspec.defstruct("Arguments", [(name, self._hints.get(name, Any)) for name in names])
            self._calls[names] = shape, JsonType(shape, f"the arguments of {self._name}")
        return self._calls[names]

    def encode_input(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        if len(args) == len(self._positional) and not (kwargs or self._keyword):
            shape, form = self._full_call
            return form.encode(shape(*args))
        values = self._bind(args, kwargs).arguments
        shape, form = self._call(tuple(values))
        return form.encode(shape(*values.values()))

    def decode_input(self, text: str | None) -> Arguments:
        values = self._input.decode(text or "{}")
        args = tuple(getattr(values, name) for name in self._positional)
        return args, {name: getattr(values, name) for name in self._keyword}

    def encode_result(self, value: Any) -> str:
        return self._result.encode(value)

    def decode_result(self, text: str | None) -> Any:
        return self._result.decode(text or "null")

    def with_meta(self, text: str, meta: msgspec.Struct) -> str:
        return f'{text[:-1]}{"" if text == "{}" else ","}"$":{stored.dump(meta)}}}'

    def read_meta(self, text: str | None, kind: type[Meta]) -> Meta:
        try:
            meta = msgspec.json.decode(text or "{}", type=_Envelope).meta
            return msgspec.json.decode(meta or b"{}", type=kind)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise PayloadError(f"Cannot decode the arguments of {self._name}: {error}") from None

    def same_input(self, recorded: str | None, text: str) -> bool:
        if recorded and recorded.startswith(f'{text[:-1]},"$":'):
            return True
        try:
            return same_value(self.decode_input(recorded), self.decode_input(text))
        except PayloadError:
            return False

    def unknown_member(self, text: str | None) -> str | None:
        try:
            given = msgspec.json.decode(text or "{}", type=dict)
            if given.pop("$", None) is None:
                return None
            unknown = given.keys() - self._signature.parameters.keys()
            if not unknown and (members := set(_members(given))) != given.keys():
                kept = msgspec.json.decode(self.encode_input(*self.decode_input(text)))
                unknown = members.difference(_members(kept))
        except (ValueError, msgspec.DecodeError, RecursionError):
            return None
        return min(unknown, default=None)


def _members(value: Any, path: str = "") -> Iterator[str]:
    """The path of each member of each object in a JSON value."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield path + name
            if isinstance(item, dict | list):
                yield from _members(item, f"{path}{name}.")
    elif isinstance(value, list):
        for item in value:
            if isinstance(item, dict | list):
                yield from _members(item, path)


def _default(parameter: inspect.Parameter) -> Any:
    if parameter.default is parameter.empty:
        return msgspec.NODEFAULT
    return msgspec.field(default_factory=lambda: parameter.default)


class Text(Converter):
    """For actors in other languages: one raw string in and out."""

    foreign = True

    def __init__(self, fn: Callable[..., Any], name: str) -> None:
        super().__init__(fn, name)
        parameters = list(self._signature.parameters.values())
        hints = [hint for key, hint in self._hints.items() if key != "return" or not self.returns_nothing]
        if len(parameters) > 1 or any(p.kind is p.KEYWORD_ONLY for p in parameters) or set(hints) - {str}:
            raise TypeError(
                f"With converter=Text, {name} must take one str or nothing, and return str or None."
            )

    def encode_input(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        bound = self._bind(args, kwargs)
        bound.apply_defaults()
        return self._text(*bound.args or ("",))

    def decode_input(self, text: str | None) -> Arguments:
        return ((text or "",) if self._signature.parameters else ()), {}

    def encode_result(self, value: Any) -> str:
        if value is None and self._hints.get("return") is not str:
            return ""
        if self.returns_nothing:
            raise PayloadError(f"{self._name} is declared to return None, so its result would be lost.")
        return self._text(value)

    def decode_result(self, text: str | None) -> Any:
        return None if self.returns_nothing else text or ""

    def _text(self, value: object) -> str:
        if not isinstance(value, str):
            raise PayloadError(
                f"{self._name} uses converter=Text, which needs a str, not {type(value).__name__}."
            )
        sendable(value, f"A payload of {self._name}")
        return value
