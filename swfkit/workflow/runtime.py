"""What the workflow API asks of the replay engine."""

import asyncio
import dataclasses
import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from random import Random
from typing import Any, NoReturn, Protocol, TypeVar
from uuid import UUID

from swfkit.definitions.functions import Workflow
from swfkit.definitions.handles import Handle
from swfkit.definitions.runtime import Runtime, current
from swfkit.definitions.signals import Signal
from swfkit.errors import consists_of

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Info:
    """Facts about the current run."""

    workflow_id: str
    run_id: str
    name: str
    version: str
    task_list: str
    tags: tuple[str, ...]
    started_at: datetime
    parent_id: str | None
    """The workflow id of the parent, in a child."""
    previous_run_id: str | None
    """The run that this one continues."""
    history_length: int
    continue_as_new_due: bool
    """The run has 10,000 events of the 25,000 that SWF allows, or is past half of its timeout."""


class ContinueAsNew(BaseException):
    """Carries `continue_as_new` out of the workflow function."""

    def __init__(self, workflow: Workflow[..., Any], input: str) -> None:
        super().__init__("continue_as_new() must be called in the workflow's main task or one that it awaits")
        self.workflow = workflow
        self.input = input


def only_continues(error: BaseException) -> bool:
    """Whether an exception is `ContinueAsNew`, or a group of nothing else."""
    return consists_of(error, ContinueAsNew)


def is_continuing() -> bool:
    """Whether the calling code is a clean-up that `ContinueAsNew` is passing through."""
    error = sys.exception()
    while error and not only_continues(error):
        error = error.__context__
    return error is not None


class Scope(Protocol):
    """The tasks and calls that a block has started."""

    def leave(self) -> None: ...
    async def end(self) -> list[Exception]: ...


class WorkflowRuntime(Runtime, Protocol):
    """The engine, as workflow code sees it."""

    workflow: Workflow[..., Any]
    state: str | None

    def now(self) -> float: ...
    def info(self) -> Info: ...
    def logger(self) -> Any: ...
    def random(self) -> Random: ...
    def uuid4(self) -> UUID: ...
    def patched(self, patch_id: str, *, retired: bool) -> bool: ...
    def scope(self) -> Scope: ...
    def protected(self, work: Awaitable[T]) -> asyncio.Future[T]: ...
    def continue_as_new(self, workflow: Workflow[..., Any], input: str) -> NoReturn: ...
    def begin_undo(self) -> None: ...
    def undo_failed(self, error: Exception) -> None: ...
    def condition(self, predicate: Callable[[], object]) -> asyncio.Future[None]: ...
    def record_marker(self, name: str, details: str) -> None: ...
    def signal_external(
        self, workflow_id: str, run_id: str | None, signal: Signal[Any], value: Any
    ) -> Handle[None]: ...
    def cancel_external(self, workflow_id: str, run_id: str | None) -> Handle[None]: ...
    def is_failure(self, error: BaseException) -> bool: ...
    def stall(self, error: BaseException) -> NoReturn: ...


def runtime(name: str) -> WorkflowRuntime:
    """The running workflow's engine. `name` is the caller, for the error if there is none."""
    found: WorkflowRuntime = current(f"workflow.{name}")
    return found
