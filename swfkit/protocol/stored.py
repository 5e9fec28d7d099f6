"""What swfkit itself writes into a history. Changing anything here changes the stored format."""

from typing import Literal

import msgspec

FORMAT = 1

RESERVED = "swfkit."
"""Starts every timer id, marker name and signal name that is swfkit's own."""
WAKE_TIMER = "swfkit.wake."
STALL_TIMER = "swfkit.stall."
RESUME_SIGNAL = "swfkit.resume"
LOCAL_MARKER = "swfkit.local."
"""Followed by the attempt's id. Details: `LocalRecord`."""
REPLY_MARKER = "swfkit.reply."
"""Followed by the request's id. Details: `Reply`."""
REFUSED_MARKER = "swfkit.refused."
"""Followed by the id of a command whose payload was too large to send. Details: the reason, as text."""
CARRY_MARKER = "swfkit.carry."
"""Followed by how many more parts follow. Details: `+` and one part of the JSON of a `Carried`."""
CANCEL_SIGNAL = "swfkit.cancel"
"""Stands, among unread signals, for a cancel request that came after the workflow had ended."""

DEDUPE_SECONDS = 120
"""How long a signal's id is still known after continue-as-new. Senders stop re-sending well before."""
CHOSEN_ID = "="
"""Starts a signal id that the sender chose, to cover retries of its own."""
CHOSEN_SECONDS = 7 * 86_400
CHOSEN_MOST = 5_000
"""Those are known for longer, up to this many of the newest."""

NO_JSON = msgspec.Raw()


class Context(msgspec.Struct, omit_defaults=True):
    """The `executionContext` of a response.

    A response with a `status` is void unless it closed the run: replay skips it, and what it
    recorded (replies, state) does not count, carry markers apart. `error` and `state` are payloads, so
    codecs apply.
    """

    swfkit: int
    """The format version."""
    status: Literal["closing", "stalled", "delayed"] | None = None
    """`closing` has drained signals, and must see any that race it. `stalled` needs a deploy. `delayed`
    waits for a codec's storage or key, a rate, or carried signals."""
    locals: int = 0
    """In a `closing` response, its local markers. They have run, so they count even if it is void."""
    run: tuple[str, str] | None = None
    """In the first response: the workflow id and run id, which no event holds and replay needs."""
    unsent: int = 0
    """Commands that quotas held back."""
    patches: dict[str, bool] = {}
    """The patches that this activation was the first to take, and whether each was retired."""
    skipped: str = ""
    """The signals that it could not decode: in hex, a bit for each signal of the run, by arrival."""
    raised: bool = False
    """A task died of a bug that nothing has awaited yet, so fixed code may make more commands here."""
    state: str | None = None
    """What `workflow.publish` last published."""
    error: str | None = None
    """The `Failure` behind a stall or delay."""
    unread: dict[str, int] = {}
    """The signals that a closing run never read, by name. Continue-as-new carries them over."""


_context = msgspec.json.Decoder(Context)


def read_context(text: str | None) -> Context | None:
    """Parse an `executionContext`. None if swfkit did not write it in a form known here."""
    try:
        return _context.decode(text or "")
    except msgspec.DecodeError:
        return None


def is_void(context: Context, response_id: int, closed_by: int | None = None) -> bool:
    """Whether a response has no effect. `closed_by` is the response that the run's closing event names."""
    return context.status is not None and response_id != closed_by


class Failure(msgspec.Struct, omit_defaults=True):
    """The `details` of a failed activity or run."""

    type: str
    message: str
    data: object = None
    traceback: str = ""
    cause: "Failure | None" = None
    retryable: bool = True
    retry_after: float | None = None
    progress: str | None = None
    """The JSON of the attempt's last progress."""
    excuse: Literal["drained", "unknown type"] | None = None
    """Why this failure is the worker's and not the activity's, and so spends no attempt."""


class ActivityMeta(msgspec.Struct, omit_defaults=True):
    """The `"$"` of an activity's input: what SWF does not tell a worker."""

    attempt: int = 1
    call: str | None = None
    """Names the call across its attempts, where the activity id does not."""
    heartbeat: int | None = None
    """The heartbeat timeout in seconds; 0 for none; absent from other senders."""
    start_to_close: int | None = None
    """Likewise."""
    decided: float | None = None
    """When the decision task that scheduled it started, in epoch seconds, for the queue latency."""
    progress: str | None = None
    """The JSON of the last progress of an earlier attempt."""
    headers: dict[str, str] = {}


class Carried(msgspec.Struct, omit_defaults=True):
    """Signals that a run starts with."""

    signals: list[tuple[str, str]] = []
    """Name and payload, oldest first."""
    seen: dict[str, int] = {}
    """`<name>:<id>` of recent signals, and when each arrived, in epoch seconds."""


class WorkflowMeta(msgspec.Struct, omit_defaults=True):
    """The `"$"` of a workflow's input."""

    start: str | None = None
    """Random, so that a starter whose reply was lost can recognise its run."""
    headers: dict[str, str] = {}
    carried: Carried | None = None
    left: bool = False
    """`carried` did not fit. The first responses copy it from the previous run into markers."""


class LocalRecord(msgspec.Struct, omit_defaults=True):
    """The outcome of one attempt of a local activity. With no result and no failure, it was cancelled."""

    input: str | None = None
    """Left out when large."""
    result: str | None = None
    failure: Failure | None = None
    retry: str | None = None
    """The policy in force at a failure, as in an activity's `control`."""


class Reply(msgspec.Struct, omit_defaults=True):
    """A workflow's answer to a request."""

    result: msgspec.Raw = NO_JSON
    failure: Failure | None = None


def dump(value: msgspec.Struct) -> str:
    """The JSON of one of this module's records."""
    return msgspec.json.encode(value).decode()
