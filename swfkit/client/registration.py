"""Domains and types: registering them, and deprecating types."""

from collections.abc import Iterable
from typing import Any

import structlog

from swfkit.definitions.functions import Definition, Workflow
from swfkit.errors import ConfigurationError, ServiceError
from swfkit.transport.calls import DENIED, Transport
from swfkit.transport.pacing import Pacer

RETENTION_DAYS = 30

_DEFAULTS = {
    "taskList": "defaultTaskList",
    "taskPriority": "defaultTaskPriority",
    "executionStartToCloseTimeout": "defaultExecutionStartToCloseTimeout",
    "taskStartToCloseTimeout": "defaultTaskStartToCloseTimeout",
    "childPolicy": "defaultChildPolicy",
    "lambdaRole": "defaultLambdaRole",
    "scheduleToStartTimeout": "defaultTaskScheduleToStartTimeout",
    "startToCloseTimeout": "defaultTaskStartToCloseTimeout",
    "scheduleToCloseTimeout": "defaultTaskScheduleToCloseTimeout",
    "heartbeatTimeout": "defaultTaskHeartbeatTimeout",
}

_log = structlog.get_logger("swfkit.client")


def _kind(definition: Definition[Any]) -> str:
    return "Workflow" if isinstance(definition, Workflow) else "Activity"


def _reference(domain: str, definition: Definition[Any]) -> dict[str, Any]:
    member = f"{_kind(definition).lower()}Type"
    return {"domain": domain, member: {"name": definition.name, "version": definition.version}}


async def register(
    transport: Transport, domain: str, task_list: str, definitions: Iterable[Definition[Any]]
) -> None:
    """Register the domain and each of the types that is not a stub, unless it exists."""
    own = [definition for definition in definitions if not definition.stub]
    for definition in own:
        _ = definition.converter  # A hint that cannot be resolved should stop a deploy here.
    # Listing first spares a fleet that starts at once one call per type and process.
    listed = {kind: await _listed(transport, domain, kind) for kind in sorted({*map(_kind, own)})}
    if all(types is None for types in listed.values()):
        params = {"name": domain, "workflowExecutionRetentionPeriodInDays": str(RETENTION_DAYS)}
        await _ensure(transport, "Domain", f"The domain {domain!r}", params, {"name": domain})
    pacer = Pacer(transport.clock, per_second=50, burst=150)
    for definition in own:
        kind = _kind(definition)
        if (definition.name, definition.version) in (listed[kind] or ()):
            continue
        settings = definition.settings.to_wire(task_list)
        params = {"domain": domain, "name": definition.name, "version": definition.version}
        params |= {_DEFAULTS[member]: value for member, value in settings.items() if member in _DEFAULTS}
        await pacer.wait()
        await _ensure(transport, f"{kind}Type", repr(definition), params, _reference(domain, definition))


async def _listed(transport: Transport, domain: str, kind: str) -> set[tuple[str, str]] | None:
    """The registered types; None if the domain is missing or the role may not list them."""
    pages = transport.pages(f"List{kind}Types", {"domain": domain, "registrationStatus": "REGISTERED"})
    try:
        types = [info[f"{kind.lower()}Type"] async for page in pages for info in page.get("typeInfos", ())]
    except ServiceError as error:
        if error.code not in {"UnknownResourceFault", *DENIED}:
            raise
        return None
    return {(item["name"], item["version"]) for item in types}


async def _ensure(
    transport: Transport, noun: str, what: str, params: dict[str, Any], reference: dict[str, Any]
) -> None:
    try:
        await transport.call(f"Register{noun}", params)
        return
    except ServiceError as error:
        if error.code in ("DomainAlreadyExistsFault", "TypeAlreadyExistsFault"):
            return
        if error.code not in DENIED:
            raise
    try:
        await transport.call(f"Describe{noun}", reference)
    except ServiceError as error:
        if error.code == "UnknownResourceFault":
            raise ConfigurationError(
                f"{what} is not registered, and this role may not register it. Allow swf:Register{noun}, "
                "or run `swfkit register` with a role that may."
            ) from None
        if error.code not in DENIED:
            raise
        _log.warning("This role may neither register nor describe; assuming that it exists", what=what)


async def set_deprecated(
    transport: Transport, domain: str, definition: Definition[Any], deprecated: bool
) -> None:
    """Deprecate a type or undo that. A type that is in that state already is left alone."""
    verb, done = (
        ("Deprecate", "TypeDeprecatedFault") if deprecated else ("Undeprecate", "TypeAlreadyExistsFault")
    )
    try:
        await transport.call(f"{verb}{_kind(definition)}Type", _reference(domain, definition))
    except ServiceError as error:
        if error.code != done:
            raise
