"""`swfkit worker`: its flags."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from swfkit.cli.options import DomainOption
from swfkit.cli.session import checking


class Roles(StrEnum):
    """What a worker runs."""

    BOTH = "both"
    DECIDERS = "deciders"
    ACTIVITIES = "activities"


class LogFormat(StrEnum):
    """How logs are written."""

    AUTO = "auto"
    JSON = "json"
    CONSOLE = "console"


class LogLevel(StrEnum):
    """The least level that is logged."""

    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


def _flag(name: str, panel: str, help: str, **more: Any) -> Any:
    variable = "SWFKIT_" + name.partition("/")[0].removeprefix("--").replace("-", "_").upper()
    return typer.Option(name, envvar=variable, help=help, rich_help_panel=panel, **more)


def worker(
    app: Annotated[
        str,
        typer.Argument(metavar="MODULE:APP", envvar="SWFKIT_APP", help="The App, such as shop.orders:app."),
    ],
    domain: DomainOption = None,
    task_lists: Annotated[
        list[str] | None, _flag("--task-list", "Where", "A list to poll, in place of the App's. Repeatable.")
    ] = None,
    roles: Annotated[Roles, _flag("--roles", "Work", "Run workflows, activities or both.")] = Roles.BOTH,
    max_activities: Annotated[
        int, _flag("--max-activities", "Work", "Activities at once, per process.", min=1)
    ] = 100,
    max_decisions: Annotated[
        int, _flag("--max-decisions", "Work", "Decision tasks at once, per process.", min=1)
    ] = 50,
    max_cached_runs: Annotated[
        int, _flag("--max-cached-runs", "Work", "Runs kept in memory, per process; 0 for none.", min=0)
    ] = 1000,
    register: Annotated[
        bool, _flag("--register/--no-register", "Work", "Register the domain and types at start-up.")
    ] = True,
    processes: Annotated[
        int,
        _flag("--processes", "Process", "Run this many workers, and restart any that dies.", min=1, max=256),
    ] = 1,
    reload: Annotated[
        bool, _flag("--reload", "Process", "For development: restart when a Python file changes.")
    ] = False,
    grace: Annotated[
        float | None,
        _flag(
            "--grace",
            "Process",
            "Seconds that activities may run on after a stop.",
            min=0,
            show_default="30; 1 with --reload",
        ),
    ] = None,
    identity: Annotated[
        str | None, _flag("--identity", "Process", "The worker's name in histories.", show_default="pid@host")
    ] = None,
    log_format: Annotated[
        LogFormat, _flag("--log-format", "Watching", "auto is JSON, unless on a terminal.")
    ] = LogFormat.AUTO,
    log_level: Annotated[
        LogLevel, _flag("--log-level", "Watching", "The least level to log.", case_sensitive=False)
    ] = LogLevel.INFO,
    status_port: Annotated[
        int | None,
        _flag(
            "--status-port",
            "Watching",
            "Serve /livez and /readyz. Each further process takes the next port.",
            min=0,
            max=65_535,
        ),
    ] = None,
    status_host: Annotated[
        str, _flag("--status-host", "Watching", "The address to serve them on.")
    ] = "127.0.0.1",
    metrics: Annotated[
        bool,
        _flag(
            "--metrics",
            "Watching",
            "Serve /metrics too; with no status port, use OpenTelemetry's global provider.",
        ),
    ] = False,
    trace: Annotated[
        bool, _flag("--trace", "Watching", "Send spans to OpenTelemetry's global provider.")
    ] = False,
) -> None:
    """Run an App's workflows and activities, until SIGTERM or Ctrl-C."""
    from swfkit.cli.logs import configure_logs
    from swfkit.cli.serving import Settings, serve
    from swfkit.definitions.durations import seconds
    from swfkit.protocol.names import check_length, check_name

    with checking():
        options = {
            "task_lists": [check_name("task list", name) for name in task_lists] if task_lists else None,
            "roles": roles.value,
            "max_activities": max_activities,
            "max_decisions": max_decisions,
            "max_cached_runs": max_cached_runs,
            "register": register,
            "grace": seconds("--grace", (1 if reload else 30) if grace is None else grace),
            "identity": check_length("identity", identity) if identity else None,
        }
    settings = Settings(
        app=app,
        domain=domain,
        options=options,
        log_format=log_format,
        log_level=log_level,
        status_host=status_host,
        status_port=status_port,
        metrics=metrics,
        trace=trace,
    )
    configure_logs(log_format, log_level)
    if processes == 1 and not reload:
        serve(settings)
    else:
        from swfkit.cli.supervision import Supervisor

        raise typer.Exit(Supervisor(settings, processes, reload=reload).run())
