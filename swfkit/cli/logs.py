"""Logging for `swfkit worker`, the only place where swfkit configures it."""

import logging
import sys
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from swfkit.timeline.text import printable


def _for_a_terminal(_: Any, __: str, event: EventDict) -> EventDict:
    event["event"] = printable(str(event.get("event", "")))
    if text := "\n".join(str(event.pop(key)) for key in ("traceback", "exception") if key in event):
        event["exception"] = "\n".join(map(printable, text.splitlines()))
    return event


def _processors(form: str) -> list[Processor]:
    common: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        # As text: structlog's own renderers print locals, which are payloads.
        structlog.processors.format_exc_info,
    ]
    if form == "json" or (form == "auto" and not sys.stderr.isatty()):
        process = structlog.processors.CallsiteParameterAdder(
            [structlog.processors.CallsiteParameter.PROCESS]
        )
        return [
            *common,
            structlog.processors.TimeStamper("iso"),
            process,
            structlog.processors.JSONRenderer(),
        ]
    console = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty(), repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
    )
    return [*common, structlog.processors.TimeStamper("%H:%M:%S", utc=False), _for_a_terminal, console]


def configure_logs(form: str, level: str) -> None:
    """Send structlog's lines to standard error. An app that configures structlog on import overrides this."""
    structlog.configure(
        processors=_processors(form),
        wrapper_class=structlog.make_filtering_bound_logger(level.upper()),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )


def adopt_standard_logs(form: str, level: str) -> None:
    """Write the `logging` module's records in the same form, unless the app has set it up."""
    *before, renderer = _processors(form)
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=renderer, foreign_pre_chain=[structlog.stdlib.add_logger_name, *before]
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper())
    # Below this level they log whole requests, payloads included.
    for name in ("botocore", "aiobotocore"):
        if not logging.getLogger(name).level:
            logging.getLogger(name).setLevel(logging.WARNING)
