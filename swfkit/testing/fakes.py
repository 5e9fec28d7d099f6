"""Functions that stand in for activities, workflows and Lambda functions."""

import copy
import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity, Definition, Workflow

Function = Callable[..., Any]
D = TypeVar("D", bound=Definition[Any])


def type_key(definition: Definition[Any]) -> tuple[bool, str, str]:
    """Whether it is a workflow, and its name and version."""
    return isinstance(definition, Workflow), definition.name, definition.version


def is_lambda(definition: Definition[Any]) -> bool:
    """Whether this declares a Lambda function."""
    return isinstance(definition, Activity) and definition.is_lambda


def check_fake(definition: Definition[Any], fn: Function) -> None:
    """Refuse a fake that could not be called as the real function is."""
    if not isinstance(definition, Activity | Workflow):
        raise TypeError(f"Expected an activity, a workflow or a stub to fake, not {definition!r}.")
    if isinstance(fn, Definition) or not callable(fn):
        raise TypeError(f"The fake of {definition.name} must be a plain function, not {fn!r}.")
    real = inspect.signature(definition.fn)
    parameters = real.parameters.values()
    positional = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
    try:
        inspect.signature(fn).bind(*positional, **{p.name: p for p in parameters if p not in positional})
    except TypeError as error:
        raise TypeError(f"The fake of {definition.name} must take its arguments, {real}: {error}.") from None


async def _result(fn: Function, *args: Any, **kwargs: Any) -> Any:
    value = fn(*args, **kwargs)
    return await value if inspect.isawaitable(value) else value


def lambda_handler(definition: Definition[Any], fn: Function) -> Callable[[str], Awaitable[str]]:
    """A fake as the local SWF calls it: text in, text out."""

    async def handle(text: str) -> str:
        args, kwargs = definition.converter.decode_input(text)
        return definition.converter.encode_result(await _result(fn, *args, **kwargs))

    return handle


def copy_of(app: App) -> App:
    """A copy whose types can be replaced."""
    app = copy.copy(app)
    app.activities, app.workflows = dict(app.activities), dict(app.workflows)
    return app


class Fakes:
    """The fakes of one test. Arguments and results still go through the real definition's types."""

    def __init__(self) -> None:
        self._fakes: dict[tuple[bool, str, str], tuple[Definition[Any], Function]] = {}

    def add(self, definition: Definition[Any], fn: Function) -> None:
        """Replace a type's function, or an earlier fake."""
        self._fakes[type_key(definition)] = definition, fn

    def definitions(self) -> list[Definition[Any]]:
        """The types that are faked."""
        return [definition for definition, _ in self._fakes.values()]

    def function(self, definition: Definition[Any]) -> Function | None:
        """A type's fake, if it has one."""
        return self._fakes.get(type_key(definition), (None, None))[1]

    def install(
        self, app: App, faked: Definition[Any], *, undeclared: bool = False
    ) -> Definition[Any] | None:
        """Put a fake in place of an app's type, and return that type. `undeclared` adds one that it lacks."""
        table: dict[Any, Any] = app.workflows if isinstance(faked, Workflow) else app.activities
        key = faked.name, faked.version
        declared: Definition[Any] | None = table.get(key)
        if declared or undeclared:
            table[key] = self._stand_in(declared or faked)
        return declared

    def _stand_in(self, declared: D) -> D:
        """A faked type as a worker should see it: no stub, so that it registers and polls for it."""
        other, fn = copy.copy(declared), self._fakes[type_key(declared)][1]
        other.stub = False
        if isinstance(declared, Workflow):

            async def run(*args: Any, **kwargs: Any) -> Any:
                return await _result(fn, *args, **kwargs)

            _ = declared.converter  # From the real function's hints, and shared with the copy.
            other.fn = fn if inspect.iscoroutinefunction(fn) and hasattr(fn, "__code__") else run
        return other
