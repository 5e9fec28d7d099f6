"""What swfkit's own payloads hold. Anything else, such as another library's text, passes through."""

from typing import Any, TypeVar

import msgspec

from swfkit.payloads.codecs import PREFIX
from swfkit.payloads.failures import decode_failure
from swfkit.protocol.stored import Failure

T = TypeVar("T")

_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def is_encoded(text: str | None) -> bool:
    """Whether a payload still has codecs on it."""
    return text is not None and text.startswith(PREFIX)


def parse(text: str | msgspec.Raw | None, kind: type[T]) -> T | None:
    """The record that `text` holds, if it holds one."""
    try:
        return msgspec.json.decode(text or "", type=kind)
    except (msgspec.DecodeError, RecursionError):
        return None


def split_input(text: str | None, kind: type[T]) -> tuple[str | None, T | None]:
    """The arguments in an input, and its `"$"`."""
    if not text or '"$"' not in text:
        return text, None
    try:
        members = _members(text)
    except (msgspec.DecodeError, RecursionError):
        return text, None
    meta = parse(members.pop("$", None), kind)
    return (text, None) if meta is None else (msgspec.json.encode(members).decode(), meta)


def failure_of(values: dict[str, Any]) -> Failure:
    """The failure in the attributes of a `Failed` event."""
    if is_encoded(values.get("details")):
        return Failure(values.get("reason") or "", "(the details are encoded, and need the App's codecs)")
    return decode_failure(values.get("reason"), values.get("details"))


def termination_of(values: dict[str, str]) -> Failure:
    """The attributes of a `Terminated` event, as a failure. An encrypted reason travels as the details."""
    reason, details = values.get("reason"), values.get("details")
    if reason:
        return Failure("Terminated", reason, data=details)
    if is_encoded(details):
        return Failure("Terminated", "(the reason is encoded, and needs the App's codecs)")
    return Failure("Terminated", details or values.get("cause") or "no reason given")


def timeout_of(values: dict[str, str]) -> Failure:
    """The attributes of a `TimedOut` event, as a failure."""
    return Failure("TimeoutError", values.get("timeoutType") or "timed out")
