"""SWF's rules for names and ids."""

import re

from swfkit.protocol import limits

_BANNED = re.compile(r"[:/|\x00-\x1f\x7f-\x9f]")


def check_length(what: str, value: str, limit: int = limits.NAME) -> str:
    """Return `value` if it is text of a length that SWF accepts."""
    if not isinstance(value, str):
        raise TypeError(f"The {what} must be a str, not {type(value).__name__}.")
    if value != value.encode(errors="replace").decode():
        raise ValueError(f"The {what} {value[:60]!r} is not valid Unicode.")
    if not 1 <= len(value.encode()) <= limit:
        raise ValueError(f"The {what} {value[:60]!r} must be 1 to {limit} bytes long.")
    return value


def check_name(what: str, value: str, limit: int = limits.NAME) -> str:
    """Return `value` if SWF accepts it as a domain, type, version, task list or id."""
    check_length(what, value, limit)
    if banned := _BANNED.search(value):
        raise ValueError(
            f"The {what} {value!r} contains {banned[0]!r}. SWF forbids ':', '/', '|' and control "
            "characters; use '-' or '.' instead."
        )
    if value == "arn" or value != value.strip():
        raise ValueError(f"The {what} {value!r} may not be 'arn' or begin or end with white space.")
    return value


def legal(text: str) -> str:
    """`text` with the characters that SWF bans in ids replaced."""
    return _BANNED.sub("-", text)


def cut(text: str, size: int) -> str:
    """At most `size` UTF-8 bytes from the start of `text`."""
    return text[:size].encode(errors="replace")[:size].decode(errors="ignore")
