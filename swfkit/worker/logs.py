"""The worker's log."""

import traceback
from typing import Any

import structlog

log = structlog.get_logger("swfkit.worker")


def log_fault(event: str, error: BaseException, **fields: Any) -> None:
    """Log an unexpected exception. `exc_info` would let a renderer print locals, which are payloads."""
    log.error(event, traceback="".join(traceback.format_exception(error)), **fields)
