"""What a failing test is told about its runs."""

import traceback
from collections.abc import Sequence

from swfkit.definitions.app import App
from swfkit.local import RunView
from swfkit.payloads.codecs import Codecs
from swfkit.protocol.events import Event
from swfkit.replay import Replay
from swfkit.timeline import Timeline, decode_events
from swfkit.timeline.text import one_line, render
from swfkit.worker.deciding.threads import WorkflowCodeError, WorkflowThreads

MOST_RUNS = 10


async def report(runs: Sequence[RunView], apps: Sequence[tuple[App, Codecs]], now: float) -> str:
    """The timeline of each run, and the lines at which the open ones wait."""
    if not runs:
        return "No run was started."
    shown = set(sorted(range(len(runs)), key=lambda at: not runs[at].is_open)[:MOST_RUNS])
    parts = [await _one(runs[at], apps, now) for at in sorted(shown)]
    if len(runs) > len(shown):
        parts.append(f"And {len(runs) - len(shown):,} more runs.")
    return "\n\n".join(parts)


async def _one(run: RunView, apps: Sequence[tuple[App, Codecs]], now: float) -> str:
    key = run.workflow_type, run.version
    homes = [each for each in apps if each[0].domain == run.domain]
    owners = [each for each in homes if key in each[0].workflows and not each[0].workflows[key].stub]
    events = await decode_events(run.events, (owners or homes)[-1][1]) if homes else list(run.events)
    timeline = Timeline.read(events)
    text = f"{one_line(run.workflow_id)}\n{render(timeline, now)}"
    if run.is_open and owners and timeline.stall is None:
        text += await _stacks(owners[-1][0], run, events)
    return text


async def _stacks(app: App, run: RunView, events: list[Event]) -> str:
    if not any(event["eventType"] == "DecisionTaskCompleted" for event in events):
        return ""
    replay, threads = Replay(app, events[0], run.workflow_id, run.run_id), WorkflowThreads()
    threads.deadline = None

    def look() -> list[tuple[str, list[tuple[str, int, str]]]]:
        try:
            replay.check(events)
            return replay.stacks()
        finally:
            replay.evict()

    try:
        stacks = await threads.run(replay, look)
    except WorkflowCodeError as failure:
        return f"\n  today's code does not replay it: {one_line(repr(failure.error), 500)}"
    lines = []
    for name, frames in stacks:
        summary = traceback.StackSummary.from_list([(*frame, None) for frame in frames])
        lines += [
            f"  {name} is waiting at:",
            *(f"  {line}" for line in "".join(summary.format()).splitlines()),
        ]
    return "".join(f"\n{line}" for line in lines)
