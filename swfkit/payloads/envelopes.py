"""The envelope that gives a signal its dedupe id."""

import msgspec


class _Header(msgspec.Struct):
    id: str


class _Envelope(msgspec.Struct, rename={"header": "$"}):
    header: _Header
    value: msgspec.Raw


_decode = msgspec.json.Decoder(_Envelope).decode


def seal(value_json: str, signal_id: str) -> str:
    """A signal's `input`."""
    return msgspec.json.encode(_Envelope(_Header(signal_id), msgspec.Raw(value_json))).decode()


def unseal(text: str) -> tuple[str | None, str]:
    """The id and the value's JSON; from a sender that uses no envelope, None and the text itself."""
    try:
        envelope = _decode(text)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None, text
    return envelope.header.id, bytes(envelope.value).decode()
