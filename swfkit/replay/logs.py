"""The logger of workflow code."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution


class QuietLogger:
    """Drops its calls during replay. It asks at each call, as code may keep a bound one."""

    def __init__(self, execution: Execution, log: Any) -> None:
        self._execution, self._log = execution, log

    def __getattr__(self, name: str) -> Any:
        run, method = self._execution, getattr(self._log, name)
        if name in ("bind", "unbind", "try_unbind", "new"):
            return lambda *args, **kwargs: QuietLogger(run, method(*args, **kwargs))
        return lambda *args, **kwargs: None if run.replaying or run.muted else method(*args, **kwargs)
