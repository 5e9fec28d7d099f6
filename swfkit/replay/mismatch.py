"""Saying how code and history differ."""

from swfkit.errors import NondeterminismError
from swfkit.replay import outbox
from swfkit.replay.commands.base import Attributes, Entry
from swfkit.replay.execution import Execution
from swfkit.replay.frames import show, waiting_frames
from swfkit.replay.routes import Route


def subject(route: Route, recorded: Attributes) -> str:
    """What history did, to follow "history"."""
    kind = recorded.get("activityType") or recorded.get("workflowType") or {}
    named = kind.get("name") if route.quota is not outbox.ACTIVITY_CANCELS else None
    name = named or recorded.get("name") or recorded.get("workflowId") or recorded[route.id_member]
    return f"{route.verb} {name}"


def mismatch(
    run: Execution, event_id: int, history: str, entry: Entry | None = None, how: str = ""
) -> NondeterminismError:
    """The error for history that did one thing where the code does another."""
    others = [*run.outbox.waiting(), *run.locals.values()]
    if entry := entry or next(iter(others), None):
        code = f"{entry.describe()} {how}".strip() + show(entry.site)
    elif run.outcome is not None:
        source = run.workflow.fn.__code__
        code = "ends the run" + show((source.co_filename, source.co_firstlineno))
    else:
        frames = [frame for task in list(run.loop.tasks)[:1] for frame in waiting_frames(task)]
        code = "only waits" + show((frames[-1].f_code.co_filename, frames[-1].f_lineno) if frames else None)
    return NondeterminismError(
        f"{run.workflow_id}, event {event_id}: history {history}, but the code now {code}. "
        'Roll back, or guard the change with workflow.patched("...").'
    )
