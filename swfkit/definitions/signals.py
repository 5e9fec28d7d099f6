"""Typed messages to a run: signals, and requests that get an answer."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, cast, get_args

import msgspec

from swfkit.definitions.runtime import Inbox, current
from swfkit.errors import PayloadError
from swfkit.payloads import codecs
from swfkit.payloads.converters import Converter, Json
from swfkit.payloads.envelopes import seal, unseal
from swfkit.payloads.failures import fitted
from swfkit.payloads.values import JsonType, same_value
from swfkit.protocol import stored
from swfkit.protocol.names import check_length

T = TypeVar("T")
In = TypeVar("In")
Out = TypeVar("Out")


class Channel(ABC, Generic[T]):
    """A named queue of messages, which a workflow reads in order."""

    expects_reply = False

    def __init__(self, name: str) -> None:
        if check_length("signal name", name).startswith(stored.RESERVED):
            raise ValueError(f"Signal names that start with {stored.RESERVED!r} are reserved.")
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def _hint(self, position: int) -> Any:
        hints = get_args(getattr(self, "__orig_class__", None))
        return hints[position] if hints else Any

    @abstractmethod
    def decode(self, text: str) -> T:
        """What a workflow receives for a signal's `input`."""

    async def receive(self) -> T:
        """Wait for the next message. Cancelling the wait loses nothing."""
        return await self._inbox().receive(self)

    def drain(self) -> list[T]:
        """Take every message that has arrived, without waiting."""
        return self._inbox().drain(self)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        return await self.receive()

    def _inbox(self) -> Inbox:
        inbox: Inbox = current(f"Reading {self!r}", "To send one, use a client's run handle.").inbox
        return inbox


class Signal(Channel[T]):
    """A signal and the type of its value: `Signal[str]("CancelOrder")`.

    With `converter=swfkit.Text` it is sent as raw text, for a workflow in another language.
    """

    def __init__(self, name: str, *, converter: type[Converter] = Json) -> None:
        super().__init__(name)
        self.foreign = converter.foreign

    @cached_property
    def _type(self) -> JsonType[T]:
        return JsonType(self._hint(0), f"the signal {self.name}")

    def encode(self, value: T, signal_id: str) -> str:
        """The signal's `input`. The receiver drops a second signal with the same id."""
        if not self.foreign:
            return seal(self._type.encode(value), signal_id)
        if not isinstance(value, str):
            raise PayloadError(
                f"{self!r} uses converter=Text, which needs a str, not {type(value).__name__}."
            )
        return value

    def decode(self, text: str) -> T:
        if text.startswith(codecs.PREFIX):
            raise PayloadError(f"The codecs cannot decode the signal {self.name}.")
        signal_id, body = unseal(text)
        if signal_id is None and (self.foreign or self._hint(0) is str):
            return cast(T, text)
        return self._type.decode(body or "null")

    def same_value(self, recorded: str, text: str) -> bool:
        """Whether an `input` from history holds the value that `text` does."""
        try:
            return recorded == text or same_value(self.decode(recorded), self.decode(text))
        except PayloadError:
            return False


class Incoming(Generic[In, Out]):
    """A request that a workflow has received. Answer it once."""

    def __init__(self, request: Request[In, Out], request_id: str, value: In) -> None:
        self._request = request
        self._id = request_id
        self.value = value
        """What the caller sent."""

    def reply(self, result: Out) -> None:
        """Give the caller its answer."""
        self._answer(stored.Reply(result=msgspec.Raw(self._request.answer_type.encode(result))))

    def reject(self, message: str) -> None:
        """Make the caller raise `RequestRejectedError`."""
        self._answer(rejection(message))

    def _answer(self, reply: stored.Reply) -> None:
        current("Answering a request").inbox.reply(self._id, stored.dump(reply))


def rejection(message: str) -> stored.Reply:
    """The reply that rejects a request."""
    return stored.Reply(failure=fitted(stored.Failure("RequestRejectedError", message)))


class Request(Channel[Incoming[In, Out]], Generic[In, Out]):
    """A message that the caller waits to have answered: `Request[Plan, Price]("ChangePlan")`."""

    expects_reply = True

    @cached_property
    def _type(self) -> JsonType[In]:
        return JsonType(self._hint(0), f"the request {self.name}")

    @cached_property
    def answer_type(self) -> JsonType[Out]:
        """The wire form of the answer."""
        return JsonType(self._hint(1), f"the answer to {self.name}")

    def encode(self, value: In, request_id: str) -> str:
        """The `input` of the signal that carries the request."""
        return seal(self._type.encode(value), request_id)

    def decode(self, text: str) -> Incoming[In, Out]:
        request_id, body = unseal(text)
        if request_id is None:
            raise PayloadError(f"The request {self.name} has no id to answer to.")
        return Incoming(self, request_id, self._type.decode(body))
