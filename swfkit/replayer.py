"""Replaying histories against today's code: from files, from a domain, or to see where a run waits.

It runs no activity, and makes no call that changes anything.
"""

import asyncio
import dataclasses
import os
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from swfkit.client import Client, Run, RunInfo
from swfkit.client.visibility import FilterKeywords
from swfkit.definitions.app import App
from swfkit.errors import CodecUnavailableError, PayloadError, SwfkitError, UnknownRunError
from swfkit.payloads.codecs import Codecs, open_codecs
from swfkit.protocol import limits
from swfkit.protocol.events import CLOSE_STATUS, Event, attributes
from swfkit.replay import Replay
from swfkit.replay.frames import raising_site, show
from swfkit.timeline import load_history
from swfkit.timeline.text import printable
from swfkit.transport.pacing import Pacer
from swfkit.worker.deciding.coding import decode_events
from swfkit.worker.deciding.threads import DEADLINE, WorkflowCodeError, WorkflowStuckError, WorkflowThreads

__all__ = ["ReplayError", "Replayed", "replay_files", "replay_runs", "stack"]

Progress: TypeAlias = Callable[[int, int], object]
"""Is told how many histories are done, and how many there are."""

_AT_ONCE = 4
_IN_MESSAGE = 10


@dataclasses.dataclass(frozen=True)
class Replayed:
    """What came of one history."""

    source: str
    """The file, or the workflow id and run id."""
    problem: str | None = None
    """Why it does not replay, with the event and source line; None if it does."""
    unknown: bool = False
    """The app does not implement its workflow type, so it was not replayed."""
    stacks: Sequence[tuple[str, Sequence[tuple[str, int, str]]]] = ()
    """From `stack`: each unfinished task's name, and the file, line and function of each of its frames."""


class ReplayError(SwfkitError):
    """A history does not replay, or there was none. `results` has them all, and `failures` those at fault."""

    def __init__(self, results: Sequence[Replayed], failures: Sequence[Replayed]) -> None:
        self.results, self.failures = results, failures
        self.summary = (
            f"{len(failures):,} of {len(results):,} histories do not replay."
            if failures
            else "There was no history of this app to replay, so nothing was checked."
        )
        lines = [f"{failure.source}: {failure.problem}" for failure in failures[:_IN_MESSAGE]]
        super().__init__(printable("\n".join([self.summary, *lines])))


def replay_files(
    app: App,
    paths: Iterable[str | os.PathLike[str]],
    *,
    skip_unknown: bool = False,
    deadline: float | None = DEADLINE,
    progress: Progress | None = None,
) -> list[Replayed]:
    """Replay saved histories, with the determinism guards on. A folder stands for the .json files under it.

    Raises `ReplayError` unless all of them replay and there is at least one. `skip_unknown` excuses those
    of types that the app lacks. `deadline` is the seconds that workflow code may take over one event.
    """
    given = map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths)
    files = [file for path in given for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]

    async def check_all() -> list[Replayed]:
        results = []
        async with open_codecs(app.codecs) as codecs:
            with closing(_Replayer(app, codecs, deadline)) as replayer:
                for path in files:
                    try:
                        results.append(await replayer.check(str(path), load_history(path)))
                    except PayloadError as error:
                        results.append(Replayed(str(path), str(error)))
                    if progress:
                        progress(len(results), len(files))
        return results

    if asyncio._get_running_loop() is None:
        return _judged(asyncio.run(check_all()), skip_unknown)
    with ThreadPoolExecutor(1) as pool:
        return _judged(pool.submit(asyncio.run, check_all()).result(), skip_unknown)


async def replay_runs(
    client: Client,
    *,
    skip_unknown: bool = False,
    deadline: float | None = DEADLINE,
    progress: Progress | None = None,
    **filters: Unpack[FilterKeywords],
) -> list[Replayed]:
    """As `replay_files`, for the open runs of the client's domain. The filters are `Client.list`'s."""
    wanted: FilterKeywords = {"status": "OPEN", **filters}
    runs = [run async for run in client.list(**wanted)]
    results: dict[RunInfo, Replayed] = {}
    pending = iter(runs)
    # Running workers need the same quota: 2,000 pages for the account, refilled at 60 a second.
    pacer = Pacer(client.transport.clock, per_second=20, burst=500)

    async def check(run: RunInfo) -> Replayed:
        source = _source(run.id, run.run_id)
        if unknown := replayer.unknown(source, run.type, run.version):
            return unknown
        await pacer.wait()
        try:
            events = await client.run(run.id, run_id=run.run_id).history()
        except UnknownRunError as error:
            return Replayed(source, str(error))
        for _ in range(len(events) // limits.PAGE):
            await pacer.wait()
        return await replayer.check(source, events, run.id, run.run_id)

    async def work() -> None:
        for run in pending:
            results[run] = await check(run)
            if progress:
                progress(len(results), len(runs))

    with closing(_Replayer(client.app, client.codecs, deadline)) as replayer:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(_AT_ONCE):
                    group.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return _judged([results[run] for run in runs], skip_unknown)


async def stack(client: Client, run: Run[Any]) -> Replayed:
    """Replay one run, to see where each of its tasks waits. A run that has ended has no `stacks`."""
    events = await run.history()
    with closing(_Replayer(client.app, client.codecs, DEADLINE)) as replayer:
        # Workers have no guards, and this is to show what they see.
        replayer.threads.guarded = False
        return await replayer.check(
            _source(run.id, run.run_id), events, run.id, run.run_id or "", stacks=True
        )


def _source(workflow_id: str, run_id: str | None) -> str:
    return f"{workflow_id} (run {run_id})"


def _judged(results: list[Replayed], skip_unknown: bool) -> list[Replayed]:
    failures = [result for result in results if result.problem and not (result.unknown and skip_unknown)]
    if failures or all(result.unknown for result in results):
        raise ReplayError(results, failures)
    return results


class _Replayer:
    def __init__(self, app: App, codecs: Codecs, deadline: float | None) -> None:
        self._app, self._codecs = app, codecs
        self.threads = WorkflowThreads()
        self.threads.guarded, self.threads.deadline = True, deadline
        self._turn = asyncio.Lock()

    def close(self) -> None:
        self.threads.close()

    def unknown(self, source: str, name: str, version: str) -> Replayed | None:
        workflow = self._app.workflows.get((name, version))
        if workflow and not workflow.stub:
            return None
        return Replayed(source, f"This app has no workflow {name!r} of version {version!r}.", unknown=True)

    async def check(self, source: str, events: list[Event], *ids: str, stacks: bool = False) -> Replayed:
        kind = attributes(events[0]).get("workflowType") or {}
        if events[0]["eventType"] != "WorkflowExecutionStarted" or not kind.keys() >= {"name", "version"}:
            return Replayed(source, "Event 1 is not a WorkflowExecutionStarted with a workflow type.")
        if unknown := self.unknown(source, kind["name"], kind["version"]):
            return unknown
        try:
            events = await decode_events(events, self._codecs)
        except CodecUnavailableError as error:
            if stacks:
                raise
            return Replayed(source, str(error))
        replay = Replay(self._app, events[0], *ids)
        is_open = not any(event["eventType"] in CLOSE_STATUS for event in events)

        def work() -> None:
            replay.check(events)
            if is_open and isinstance(unreadable := replay.execution.outcome, PayloadError):
                raise unreadable  # No worker has read its input yet, and this code would fail the run.
            if not stacks:
                replay.rehearse()

        # One at a time, so that no run spends its deadline waiting for the interpreter.
        async with self._turn:
            problem = None
            try:
                await self.threads.run(replay, work)
            except WorkflowCodeError as failure:
                problem = _problem(replay, failure.error)
            found = replay.stacks() if stacks and is_open and not replay.execution.loop.dead else ()
            if replay.runs_code:
                with suppress(WorkflowCodeError):
                    await self.threads.run(replay, replay.evict)
        return Replayed(source, problem, stacks=found)


def _problem(replay: Replay, error: BaseException) -> str:
    """The error, with the run, the event and the source line if it does not name them itself."""
    run = replay.execution
    while isinstance(error, BaseExceptionGroup):
        error = next((each for each in error.exceptions if not run.is_failure(each)), error.exceptions[0])
    if str(error).startswith(f"{run.workflow_id}, event "):
        return str(error).removeprefix(", ")
    where = f"{run.workflow_id}, event {run.history_length or 1}".removeprefix(", ")
    if isinstance(error, WorkflowStuckError):
        return f"{where}: {error}".rstrip()
    if isinstance(error, KeyError) and not raising_site(error):
        return f"swfkit cannot read this history: it misses {error}. If the file was edited, save it again."
    waits = [frames[-1][:2] for _, frames in replay.stacks() if frames]
    code = run.workflow.fn.__code__
    site = raising_site(error) or next(iter(waits), (code.co_filename, code.co_firstlineno))
    return f"{where}: {''.join(traceback.format_exception_only(error)).strip()}{show(site)}"
