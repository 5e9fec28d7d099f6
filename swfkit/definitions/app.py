"""The registry of an application's workflows, activities and resources."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from swfkit.definitions.durations import Duration, timeout
from swfkit.definitions.functions import Activity, Definition, Execution, Workflow
from swfkit.definitions.middleware import Middleware
from swfkit.definitions.options import ActivityKeywords, ActivityOptions, WorkflowKeywords, WorkflowOptions
from swfkit.definitions.resources import Opener, Resource
from swfkit.definitions.retry import DEFAULT_RETRY, Retry
from swfkit.errors import ConfigurationError
from swfkit.payloads.codecs import Codec, checked_chain
from swfkit.payloads.converters import Converter, Json
from swfkit.protocol import limits
from swfkit.protocol.names import check_name

P = ParamSpec("P")
R = TypeVar("R")
D = TypeVar("D", bound=Definition[Any])


class _TypeKeywords(TypedDict, total=False):
    name: str
    version: str
    converter: type[Converter]


class _ActivityStubKeywords(_TypeKeywords, ActivityKeywords, total=False):
    pass


class _ActivityKeywords(_ActivityStubKeywords, total=False):
    max_concurrent: int
    per_second: float
    process: bool


class _WorkflowStubKeywords(_TypeKeywords, WorkflowKeywords, total=False):
    pass


class _WorkflowKeywords(_WorkflowStubKeywords, total=False):
    fails_on: Sequence[type[Exception]]


class _ActivityDecorator(Protocol):
    @overload
    def __call__(self, fn: Callable[P, Coroutine[Any, Any, R]], /) -> Activity[P, R]: ...
    @overload
    def __call__(self, fn: Callable[P, R], /) -> Activity[P, R]: ...


class _WorkflowDecorator(Protocol):
    def __call__(self, fn: Callable[P, Coroutine[Any, Any, R]], /) -> Workflow[P, R]: ...


class App:
    """An application: its domain, default task list, types, codecs and middleware.

    An app that is only included in another needs no domain. Its task list, if it has one, stays
    with its types; the including app's codecs and middleware apply to all.
    """

    def __init__(
        self,
        *,
        domain: str | None = None,
        task_list: str | None = None,
        codecs: Sequence[Codec] = (),
        middleware: Sequence[Middleware] = (),
    ) -> None:
        self._domain = domain if domain is None else check_name("domain", domain)
        self._task_list = task_list if task_list is None else check_name("task list", task_list)
        self.codecs = checked_chain(codecs)
        self.middleware = tuple(middleware)
        self.workflows: dict[tuple[str, str], Workflow[..., Any]] = {}
        """By name and version, stubs included."""
        self.activities: dict[tuple[str, str], Activity[..., Any]] = {}
        """By name and version, stubs included."""
        self.resources: list[Resource[Any]] = []
        self._includers: list[App] = []

    @property
    def domain(self) -> str:
        """The SWF domain."""
        if self._domain is None:
            raise ConfigurationError("This App has no domain. Give it one, or include it in an App that has.")
        return self._domain

    @property
    def task_list(self) -> str:
        """The task list of every type that names none."""
        return self._task_list or "default"

    @overload
    def activity(self, fn: Callable[P, Coroutine[Any, Any, R]], /) -> Activity[P, R]: ...
    @overload
    def activity(self, fn: Callable[P, R], /) -> Activity[P, R]: ...
    @overload
    def activity(self, /, **options: Unpack[_ActivityKeywords]) -> _ActivityDecorator: ...
    def activity(self, fn: Any = None, /, **options: Any) -> Any:
        """Register an activity. An `async def` runs on the worker's loop, a plain `def` in a thread."""
        return _decorate(fn, lambda fn: self._activity(fn, dict(options), stub=False))

    @overload
    def activity_stub(self, fn: Callable[P, Coroutine[Any, Any, R]], /) -> Activity[P, R]: ...
    @overload
    def activity_stub(self, fn: Callable[P, R], /) -> Activity[P, R]: ...
    @overload
    def activity_stub(self, /, **options: Unpack[_ActivityStubKeywords]) -> _ActivityDecorator: ...
    def activity_stub(self, fn: Any = None, /, **options: Any) -> Any:
        """Declare the signature of an activity that another process or language implements."""
        if options.get("converter", Json).foreign:
            # Nothing says that a foreign worker heartbeats.
            options.setdefault("heartbeat", None)
        return _decorate(fn, lambda fn: self._activity(fn, dict(options), stub=True))

    def lambda_stub(
        self,
        *,
        name: str | None = None,
        converter: type[Converter] = Json,
        start_to_close: Duration = limits.LAMBDA_SECONDS,
        retry: Retry = DEFAULT_RETRY,
    ) -> _ActivityDecorator:
        """Declare the signature of an AWS Lambda function. The run needs a `lambda_role`."""
        seconds = timeout("start_to_close", start_to_close, limits.LAMBDA_SECONDS)
        settings = ActivityOptions(start_to_close=seconds, retry=retry)

        def declare(fn: Any, /) -> Any:
            function: Activity[..., Any]
            function = Activity(fn, name=name, version="1", converter=converter, settings=settings, stub=True)
            check_name("Lambda function name", function.name, limits.VERSION)
            function.is_lambda = True
            return function

        return declare

    @overload
    def workflow(self, fn: Callable[P, Coroutine[Any, Any, R]], /) -> Workflow[P, R]: ...
    @overload
    def workflow(self, /, **options: Unpack[_WorkflowKeywords]) -> _WorkflowDecorator: ...
    def workflow(self, fn: Any = None, /, **options: Any) -> Any:
        """Register a workflow. `fails_on` lists more exception types that fail a run and do not stall it."""
        return _decorate(fn, lambda fn: self._workflow(fn, dict(options), stub=False))

    @overload
    def workflow_stub(self, fn: Callable[P, Coroutine[Any, Any, R]], /) -> Workflow[P, R]: ...
    @overload
    def workflow_stub(self, /, **options: Unpack[_WorkflowStubKeywords]) -> _WorkflowDecorator: ...
    def workflow_stub(self, fn: Any = None, /, **options: Any) -> Any:
        """Declare the signature of a workflow that another process or language implements."""
        return _decorate(fn, lambda fn: self._workflow(fn, dict(options), stub=True))

    def resource(self, opener: Opener[R], /) -> Resource[R]:
        """Declare a resource, which each activity worker opens at start-up."""
        resource = Resource(opener.__name__, opener)
        self._add(resource)
        return resource

    def include(self, *others: App) -> None:
        """Add other apps' types and resources, those that they declare later too."""
        for other in others:
            if other._domain not in (None, self._domain) and self._domain is not None:
                raise ValueError(f"Cannot include an App of domain {other._domain!r} in {self._domain!r}.")
            if set(other.codecs) - set(self.codecs) or set(other.middleware) - set(self.middleware):
                raise ValueError("An included App's codecs and middleware must be on the including App too.")
            other._includers.append(self)
            items: list[Any] = [*other.workflows.values(), *other.activities.values(), *other.resources]
            for item in items:
                self._add(item)

    def _activity(self, fn: Any, options: dict[str, Any], *, stub: bool) -> Activity[..., Any]:
        execution = Execution(**{k: options.pop(k) for k in Execution.__dataclass_fields__ if k in options})
        activity = self._define(Activity, fn, ActivityOptions(task_list=self._task_list), options, stub)
        activity.execution = execution
        self._add(activity)
        return activity

    def _workflow(self, fn: Any, options: dict[str, Any], *, stub: bool) -> Workflow[..., Any]:
        fails_on = options.pop("fails_on", ())
        if isinstance(fails_on, type) or not all(
            isinstance(kind, type) and issubclass(kind, Exception) for kind in fails_on
        ):
            raise TypeError(f"fails_on must be a list of exception classes, not {fails_on!r}.")
        workflow = self._define(Workflow, fn, WorkflowOptions(task_list=self._task_list), options, stub)
        if not inspect.iscoroutinefunction(fn):
            raise TypeError(f"The workflow {workflow.name} must be an async def.")
        workflow.fails_on = tuple(fails_on)
        self._add(workflow)
        return workflow

    @staticmethod
    def _define(kind: type[D], fn: Any, defaults: Any, options: dict[str, Any], stub: bool) -> D:
        return kind(
            fn,
            name=options.pop("name", None),
            version=options.pop("version", "1"),
            converter=options.pop("converter", Json),
            settings=defaults.changed(options),
            stub=stub,
        )

    def _add(self, item: Definition[Any] | Resource[Any]) -> None:
        if isinstance(item, Resource):
            if item in self.resources:
                return
            self.resources.append(item)
        else:
            table: dict[tuple[str, str], Any] = (
                self.workflows if isinstance(item, Workflow) else self.activities
            )
            known = table.get((item.name, item.version))
            if known is item or (known and item.stub):
                return
            if known and not known.stub:
                raise ValueError(
                    f"{item!r} is defined twice, in {known.fn.__module__} and {item.fn.__module__}. "
                    "Give one another name= or version=."
                )
            table[item.name, item.version] = item
        for includer in self._includers:
            includer._add(item)


def checked_app(app: App) -> App:
    """The argument, if it is an app."""
    if not isinstance(app, App):
        raise TypeError(f"Expected a swfkit.App, such as swfkit.App(domain=...), not {app!r}.")
    return app


def _decorate(fn: Any, define: Callable[[Any], Any]) -> Any:
    return define if fn is None else define(fn)
