"""Which patches a run takes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from swfkit.errors import NondeterminismError

if TYPE_CHECKING:
    from swfkit.replay.execution import Execution


class Patches:
    """A run takes a patch if the activation that first asks about it is new, or recorded that it did."""

    __slots__ = ("_answers", "_run", "recorded")

    def __init__(self, run: Execution) -> None:
        self._run = run
        self._answers: dict[str, bool] = {}
        self.recorded: dict[str, bool] = {}
        """This activation's, and whether each was retired. Read from history, or collected for it."""

    def ask(self, patch_id: str, *, retired: bool) -> bool:
        """Whether the run takes a patch."""
        if patch_id not in self._answers:
            if not self._run.replaying:
                self.recorded[patch_id] = retired
            self._answers[patch_id] = patch_id in self.recorded
        if retired and not self._answers[patch_id]:
            self._run.stall(self._error(f"this run predates the patch {patch_id!r}, so keep its old branch"))
        return self._answers[patch_id]

    def check(self) -> None:
        """Code that lacks a recorded patch may be older, and would lead the run down the old branch."""
        for patch_id, retired in self.recorded.items():
            if not self._answers.get(patch_id, retired):
                raise self._error(
                    f"history took the patch {patch_id!r} here, but the code does not. Deploy the code "
                    "that has it. To remove a patch, first replace it with workflow.retire_patch"
                )

    def _error(self, problem: str) -> NondeterminismError:
        return NondeterminismError(f"{self._run.workflow_id}, event {self._run.history_length}: {problem}.")
