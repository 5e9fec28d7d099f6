"""Activities and workflows: a function, its SWF type and its options."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, Generic, ParamSpec, Self, TypeVar, Unpack

from swfkit.definitions.handles import ChildHandle, Handle
from swfkit.definitions.options import (
    ActivityKeywords,
    ActivityOptions,
    Options,
    WorkflowKeywords,
    WorkflowOptions,
)
from swfkit.definitions.runtime import Runtime, current
from swfkit.payloads.converters import Converter
from swfkit.protocol import limits
from swfkit.protocol.names import check_name, cut

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)
OptionsT = TypeVar("OptionsT", bound=Options)


class Definition(Generic[OptionsT]):
    """What activities and workflows share."""

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        name: str | None,
        version: str,
        converter: type[Converter],
        settings: OptionsT,
        stub: bool,
    ) -> None:
        if not callable(fn) or not hasattr(fn, "__name__") or isinstance(fn, Definition):
            raise TypeError(f"Expected a plain function, not {fn!r}. Give options by keyword: name=...")
        if inspect.isasyncgenfunction(fn) or inspect.isgeneratorfunction(fn):
            raise TypeError(f"{fn.__name__} is a generator, but it must return one result.")
        self.fn = fn
        """The plain function."""
        self.name = check_name("type name", fn.__name__ if name is None else name)
        self.version = check_name("version", version, limits.VERSION)
        self.label = cut(self.name, 150)
        """The name as it starts a command's id."""
        self.settings = settings
        self.overrides: Mapping[str, Any] = {}
        """The options that were changed with `options()`."""
        self.stub = stub
        """Implemented by another process, which also registers the type."""
        self.__doc__ = fn.__doc__
        self._converter_type = converter
        self._converter: list[Converter] = []
        # A hint may name a class further down its module; then the first use resolves it.
        with suppress(NameError):
            self._converter.append(converter(fn, self.name))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} version {self.version}>"

    @property
    def converter(self) -> Converter:
        """The wire form of the arguments and result."""
        if not self._converter:
            try:
                self._converter.append(self._converter_type(self.fn, self.name))
            except NameError as error:
                raise TypeError(
                    f"A type hint of {self.name} cannot be resolved: {error}. Payloads are decoded by "
                    "their hints, so import or define the type at module level."
                ) from None
        return self._converter[0]

    def _with(self, changes: Mapping[str, Any]) -> Self:
        other = copy.copy(self)
        other.settings = self.settings.changed(changes)
        other.overrides = {**self.overrides, **changes}
        return other


@dataclasses.dataclass(frozen=True, kw_only=True)
class Execution:
    """How each worker process runs an activity."""

    max_concurrent: int | None = None
    per_second: float | None = None
    process: bool = False
    """Run each attempt in a subprocess."""

    def __post_init__(self) -> None:
        for name in ("max_concurrent", "per_second"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"{name} must be more than zero, not {value!r}.")


async def _outcome(start: Callable[[Any, str], Handle[R_co]], definition: Any, input: str) -> R_co:
    return await start(definition, input)


class Activity(Definition[ActivityOptions], Generic[P, R_co]):
    """An activity type. In a workflow, `await f(...)` runs it with retries and returns its result."""

    execution = Execution()
    is_lambda = False

    # With Any in this type, mypy would lose the results of asyncio.gather(f(), g()).
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Coroutine[object, None, R_co]:
        input = self.converter.encode_input(args, kwargs)
        return _outcome(self._runtime().start_activity, self, input)

    def start(self, *args: P.args, **kwargs: P.kwargs) -> Handle[R_co]:
        """Schedule the activity now, and return its handle."""
        return self._runtime().start_activity(self, self.converter.encode_input(args, kwargs))

    def options(self, **changes: Unpack[ActivityKeywords]) -> Self:
        """The same activity with other options."""
        return self._with(changes)

    def _runtime(self) -> Runtime:
        runtime: Runtime = current(self.name, "To run an activity's function directly, call its .fn.")
        return runtime


class Workflow(Definition[WorkflowOptions], Generic[P, R_co]):
    """A workflow type. A client starts it; in a workflow, `await f(...)` runs it as a child."""

    fails_on: tuple[type[Exception], ...] = ()

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Coroutine[object, None, R_co]:
        input = self.converter.encode_input(args, kwargs)
        return _outcome(self._runtime().start_child, self, input)

    def start(self, *args: P.args, **kwargs: P.kwargs) -> ChildHandle[R_co]:
        """Start the workflow as a child now, and return its handle."""
        return self._runtime().start_child(self, self.converter.encode_input(args, kwargs))

    def options(self, **changes: Unpack[WorkflowKeywords]) -> Self:
        """The same workflow with other options."""
        return self._with(changes)

    def _runtime(self) -> Runtime:
        runtime: Runtime = current(self.name, "To start a run, use client.start(workflow, ...).")
        return runtime


def checked_workflow(workflow: Workflow[P, R_co]) -> Workflow[P, R_co]:
    """The argument, if it is a workflow type."""
    if not isinstance(workflow, Workflow):
        raise TypeError(f"Expected a function decorated with @app.workflow, not {workflow!r}.")
    return workflow
