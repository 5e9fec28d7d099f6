"""The pytest plugin. Every pytest loads it, so it imports the kit only when a test asks for it.

The fixtures are plain ones, and the environment ends inside the test's own coroutine. So they work
with whichever plugin runs that coroutine, on whichever loop.
"""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

from swfkit.testing.isolation import isolated

if TYPE_CHECKING:
    from swfkit.testing.environment import Environment
    from swfkit.testing.harness import Harness
    from swfkit.testing.moto import MotoEnvironment, MotoServer

H = TypeVar("H", bound="Harness")

_HARNESSES = pytest.StashKey[list["Harness"]]()
_REPORTS = pytest.StashKey[list[str]]()


def pytest_configure(config: pytest.Config) -> None:
    """Declare the marker."""
    config.addinivalue_line(
        "markers", "swf(behaviour=None, seed=0, start=..., patience=30): the settings of the swf fixture"
    )


def _isolate(monkeypatch: pytest.MonkeyPatch, endpoint: str | None = None) -> None:
    for name, value in isolated(os.environ, endpoint).items():
        if value is None:
            monkeypatch.delenv(name)
        else:
            monkeypatch.setenv(name, value)


def _settings(request: pytest.FixtureRequest) -> dict[str, Any]:
    marks = list(request.node.iter_markers("swf"))
    if any(mark.args for mark in marks):
        raise TypeError("pytest.mark.swf takes keywords, as in pytest.mark.swf(behaviour=Behaviour(...)).")
    return {name: value for mark in reversed(marks) for name, value in mark.kwargs.items()}


def _lend(request: pytest.FixtureRequest, harness: H) -> Iterator[H]:
    request.node.stash.setdefault(_HARNESSES, []).append(harness)
    yield harness
    # The test never ran, or did not run in a coroutine of its own.
    if not harness.closed and harness.loop and not harness.loop.is_closed():
        harness.loop.run_until_complete(harness.aclose())


@pytest.fixture
def swf_behaviour() -> Any:
    """The `Behaviour` of the `swf` fixture. Override or parametrize it."""
    return None


@pytest.fixture
def swf(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, swf_behaviour: Any
) -> Iterator[Environment]:
    """The local SWF in process, with the real worker and client, and time that skips."""
    from swfkit.testing.environment import Environment

    _isolate(monkeypatch)
    environment = Environment(**{"behaviour": swf_behaviour, **_settings(request)})
    with environment.standing_in():  # Other fixtures may connect before the test begins.
        yield from _lend(request, environment)


@pytest.fixture(scope="session")
def swf_moto_server() -> Iterator[MotoServer]:
    """The session's moto server, on 127.0.0.1."""
    from swfkit.testing.moto import MotoServer

    with MotoServer() as server:
        yield server


@pytest.fixture
def moto_url(swf_moto_server: MotoServer, monkeypatch: pytest.MonkeyPatch) -> str:
    """The address of an empty moto, which every AWS client made during the test uses by default."""
    swf_moto_server.reset()
    _isolate(monkeypatch, swf_moto_server.url)
    return swf_moto_server.url


@pytest.fixture
def swf_moto(
    request: pytest.FixtureRequest, swf_moto_server: MotoServer, moto_url: str
) -> Iterator[MotoEnvironment]:
    """As `swf`, but on moto and in real time."""
    from swfkit.testing.failures import Unsupported
    from swfkit.testing.moto import MotoEnvironment, lacks

    settings = _settings(request)
    if others := settings.keys() - {"patience"}:
        raise Unsupported(lacks.message(f"the setting {min(others)}"))
    yield from _lend(request, MotoEnvironment(swf_moto_server, **settings))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Run the test inside its environments."""
    __tracebackhide__ = True
    harnesses = item.stash.get(_HARNESSES, [])
    if not (harnesses and isinstance(item, pytest.Function) and inspect.iscoroutinefunction(item.obj)):
        return (yield)
    from swfkit.testing.failures import Failed

    test, reports = item.obj, item.stash.setdefault(_REPORTS, [])

    async def inside(remaining: list[Harness], args: Any, kwargs: Any) -> None:
        __tracebackhide__ = True
        if not remaining:
            await test(*args, **kwargs)
            return
        try:
            async with remaining[0]:
                await inside(remaining[1:], args, kwargs)
        finally:
            reports.append(remaining[0].last_report)

    @functools.wraps(test)
    async def run(*args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        try:
            await inside([harness for harness in harnesses if not harness.closed], args, kwargs)
        except Failed as failure:
            failure.leave_out_swfkit()
            raise

    item.obj = run
    try:
        return (yield)
    finally:
        item.obj = test


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Print the runs of a test that failed."""
    report = yield
    if report.when == "call" and report.failed:
        report.sections += [("swfkit runs", text) for text in item.stash.get(_REPORTS, []) if text]
    return report
