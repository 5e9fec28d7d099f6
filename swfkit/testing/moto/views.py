"""moto's runs, as a test reads those of the local SWF."""

import dataclasses
from collections.abc import Sequence

from swfkit.protocol.events import Event
from swfkit.testing.moto.runs import CancellableRun


@dataclasses.dataclass(frozen=True)
class MotoRun:
    """A `RunView`."""

    _run: CancellableRun

    @property
    def domain(self) -> str:
        """The name of its domain."""
        return self._run.domain.name

    @property
    def workflow_id(self) -> str:
        """Its workflow id."""
        return self._run.workflow_id

    @property
    def run_id(self) -> str:
        """Its run id."""
        return self._run.run_id

    @property
    def workflow_type(self) -> str:
        """The name of its type."""
        return self._run.workflow_type.name

    @property
    def version(self) -> str:
        """The version of its type."""
        return self._run.workflow_type.version

    @property
    def is_open(self) -> bool:
        """Whether it has yet to close."""
        return self.close_status is None

    @property
    def close_status(self) -> str | None:
        """`COMPLETED`, `FAILED` and so on; None while it is open."""
        with self._run.lock:
            return self._run.close_status

    @property
    def events(self) -> Sequence[Event]:
        """Its history, oldest first."""
        with self._run.lock:
            return [event.to_dict() for event in self._run.events()]
