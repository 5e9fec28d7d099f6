"""Checks requests against botocore's model of SWF, compiled to closures once per process.

The model gives members, types, lengths and enums. What it states only in prose (the form of names,
durations and priorities) is in `_FORMATS`.
"""

import json
import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from swfkit.local.behaviour import Behaviour
from swfkit.local.faults import Fault, invalid
from swfkit.local.state import Wire
from swfkit.protocol import limits
from swfkit.protocol.events import decision_key

Check: TypeAlias = Callable[[Any, Behaviour], None]


class _Violation(Exception):
    """A broken constraint. It gathers its path on the way out, so a valid request builds none."""

    def __init__(self, constraint: str, *path: str, mistyped: bool = False) -> None:
        self.constraint = constraint
        self.path = list(path)
        self.mistyped = mistyped


@cache
def model() -> Wire:
    """SWF's service model."""
    from botocore.loaders import Loader  # Slow to import, and not needed before the first request.

    loader = Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    return dict(loader.load_data("swf/2012-01-25/service-2"))


def validate(operation: str, params: Wire, behaviour: Behaviour) -> None:
    """Refuse a request that breaks a constraint. Values stay out of the message: they may be payloads."""
    try:
        _request_check(operation)(params, behaviour)
    except _Violation as violation:
        path = ".".join(reversed(violation.path))
        if violation.mistyped:
            raise Fault("SerializationException", f"Expected {violation.constraint} at '{path}'") from None
        raise invalid(
            f"1 validation error detected: Value at '{path}' failed to satisfy constraint: "
            f"Member must {violation.constraint}"
        ) from None


def check_size(size: int) -> None:
    """Refuse a request of too many bytes."""
    if size > limits.REQUEST:
        raise invalid(f"Request size exceeded {limits.REQUEST} bytes")


def wire_size(params: Wire) -> int:
    """The bytes that botocore would send for a valid request, or 0 if it is surely small enough."""
    decisions = params.get("decisions")
    if decisions and len(decisions) > 1:
        return len(json.dumps(params, default=str))
    return 0


@cache
def _request_check(operation: str) -> Check:
    return _compile(model()["operations"][operation]["input"]["shape"])


@cache
def _compile(name: str) -> Check:
    shape = model()["shapes"][name]
    check = _COMPILERS[shape["type"]](shape)
    further = _FORMATS.get(name)
    if further is None:
        return check

    def both(value: Any, behaviour: Behaviour) -> None:
        check(value, behaviour)
        further(value, behaviour)

    return both


def _structure(shape: Wire) -> Check:
    members = {name: _compile(member["shape"]) for name, member in shape["members"].items()}
    required = shape.get("required", ())

    def check(value: Any, behaviour: Behaviour) -> None:
        if not isinstance(value, dict):
            raise _Violation("a structure", mistyped=True)
        for name in required:
            if value.get(name) is None:
                raise _Violation("not be null", name)
        try:
            for name, member in value.items():
                if member is not None and name in members:
                    members[name](member, behaviour)
        except _Violation as violation:
            violation.path.append(name)
            raise

    return check


def _list(shape: Wire) -> Check:
    check_item = _compile(shape["member"]["shape"])
    most = shape.get("max", math.inf)
    # The real service has accepted a null tag, and written it to the history.
    nullable = shape["member"]["shape"] == "Tag"

    def check(value: Any, behaviour: Behaviour) -> None:
        if not isinstance(value, (list, tuple)):
            raise _Violation("a list", mistyped=True)
        if len(value) > most:
            raise _Violation(f"have length less than or equal to {most}")
        for position, item in enumerate(value, 1):
            try:
                if item is not None or not nullable:
                    check_item(item, behaviour)
            except _Violation as violation:
                violation.path.append(f"{position}.member")
                raise

    return check


def length(text: str, behaviour: Behaviour) -> int:
    """The length of a text, as the service counts it. A lone surrogate raises UnicodeEncodeError."""
    if behaviour.length_unit == "utf16":
        return len(text.encode("utf-16-le")) // 2
    encoded = text.encode()
    return len(encoded if behaviour.length_unit == "utf8" else text)


def _string(shape: Wire) -> Check:
    least, most, choices = shape.get("min", 0), shape.get("max", limits.REQUEST), shape.get("enum")

    def check(value: Any, behaviour: Behaviour) -> None:
        if not isinstance(value, str):
            raise _Violation("a string", mistyped=True)
        try:
            size = len(value) if value.isascii() else length(value, behaviour)
        except UnicodeEncodeError:
            raise _Violation("valid Unicode", mistyped=True) from None
        if size > most:
            raise _Violation(f"have length less than or equal to {most}")
        if size < least:
            raise _Violation(f"have length greater than or equal to {least}")
        if choices and value not in choices:
            raise _Violation(f"satisfy enum value set: [{', '.join(choices)}]")

    return check


def _number(shape: Wire) -> Check:
    least, most = shape.get("min", -(2**63)), shape.get("max", 2**63)
    types = (int, float) if shape["type"] == "timestamp" else (int,)

    def check(value: Any, behaviour: Behaviour) -> None:
        if type(value) not in types:
            raise _Violation("epoch seconds" if float in types else "an integer", mistyped=True)
        if not value <= most:
            raise _Violation(f"have value less than or equal to {most}")
        if value < least:
            raise _Violation(f"have value greater than or equal to {least}")

    return check


def _boolean(shape: Wire) -> Check:
    def check(value: Any, behaviour: Behaviour) -> None:
        if not isinstance(value, bool):
            raise _Violation("a boolean", mistyped=True)

    return check


_COMPILERS: dict[str, Callable[[Wire], Check]] = {
    "structure": _structure,
    "list": _list,
    "string": _string,
    "integer": _number,
    "long": _number,
    "timestamp": _number,
    "boolean": _boolean,
}

_BANNED = re.compile(r"[:/|\x00-\x1f\x7f-\x9f]").search
_BANNED_IN_PRACTICE = re.compile(r"[|\x00-\x1f\x7f-\x9f]").search
_INTEGER = re.compile(r"[+-]?[0-9]{1,10}").fullmatch


def _name(value: str, behaviour: Behaviour) -> None:
    if _BANNED(value) or value == "arn":
        raise _Violation("not contain ':', '/', '|' or a control character, and not be 'arn'")


def _loose_id(value: str, behaviour: Behaviour) -> None:
    if behaviour.strict_ids:
        _name(value, behaviour)
    elif _BANNED_IN_PRACTICE(value) or value == "arn":
        raise _Violation("not contain '|' or a control character, and not be 'arn'")


def _domain(value: str, behaviour: Behaviour) -> None:
    _name(value, behaviour)
    if value != value.strip():
        raise _Violation("not start or end with whitespace")


def _task_list(value: Wire, behaviour: Behaviour) -> None:
    if value["name"] != value["name"].strip():
        raise _Violation("not start or end with whitespace", "name")


def _duration(value: str, behaviour: Behaviour) -> None:
    if value and not (value.isdecimal() and value.isascii()) and value != "NONE":
        raise _Violation("be a whole number, 0 or more, or NONE")


def _priority(value: str, behaviour: Behaviour) -> None:
    if not _INTEGER(value) or not -(2**31) <= int(value) < 2**31:
        raise _Violation("be a signed 32-bit integer")


def _finite_run(member: str) -> Check:
    def check(value: Wire, behaviour: Behaviour) -> None:
        if value.get(member) == "NONE":
            raise _Violation("not be NONE: a run lasts one year at most", member)

    return check


def _lambda_timeout(value: Wire, behaviour: Behaviour) -> None:
    timeout = value.get("startToCloseTimeout")
    if timeout and (timeout == "NONE" or not 1 <= int(timeout) <= limits.LAMBDA_SECONDS):
        raise _Violation(f"be from 1 to {limits.LAMBDA_SECONDS}", "startToCloseTimeout")


@cache
def _needed_attributes(decision_type: str) -> str | None:
    shapes, key = model()["shapes"], decision_key(decision_type)
    return key if shapes[shapes["Decision"]["members"][key]["shape"]].get("required") else None


def _decision(value: Wire, behaviour: Behaviour) -> None:
    key = _needed_attributes(value["decisionType"])
    if key and value.get(key) is None:
        raise _Violation("not be null", key)


_FORMATS: dict[str, Check] = {
    "ActivityId": _name,
    "Name": _name,
    "Version": _name,
    "TimerId": _loose_id,
    "WorkflowId": _loose_id,
    "DomainName": _domain,
    "TaskList": _task_list,
    "DurationInDays": _duration,
    "DurationInSeconds": _duration,
    "DurationInSecondsOptional": _duration,
    "TaskPriority": _priority,
    "Decision": _decision,
    "RegisterWorkflowTypeInput": _finite_run("defaultExecutionStartToCloseTimeout"),
    "StartWorkflowExecutionInput": _finite_run("executionStartToCloseTimeout"),
    "ScheduleLambdaFunctionDecisionAttributes": _lambda_timeout,
}
