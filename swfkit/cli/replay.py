"""`replay` and `stack`: today's code against recorded histories."""

import linecache
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from swfkit.cli import output
from swfkit.cli.exits import Exit, InputError
from swfkit.cli.loading import load_app, resolve_app
from swfkit.cli.options import (
    AppArgument,
    AppOption,
    DomainOption,
    JsonOption,
    RunIdOption,
    TagFilter,
    TypeFilter,
    VersionFilter,
)
from swfkit.cli.session import with_client
from swfkit.errors import ConfigurationError

if TYPE_CHECKING:
    from swfkit.client import Client
    from swfkit.replayer import Replayed

_MODULE = re.compile(r"\w[\w.]*(?<!\.json)(:\w*)?")

OptionalId = Annotated[str | None, typer.Argument(metavar="ID", help="The workflow id. It is required.")]
Files = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="FILES",
        help="History files, or folders such as histories/. With none, the domain's open runs.",
    ),
]
SkipUnknown = Annotated[
    bool, typer.Option("--skip-unknown", help="List runs of types that the app lacks, but do not fail.")
]
AllowEmpty = Annotated[bool, typer.Option("--allow-empty", help="Succeed even if nothing was checked.")]


def replay(
    first: AppArgument = None,
    files: Files = None,
    type: TypeFilter = None,
    version: VersionFilter = None,
    tag: TagFilter = None,
    skip_unknown: SkipUnknown = False,
    allow_empty: AllowEmpty = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Check that this code can carry on the open runs, or saved ones. It changes nothing."""
    from swfkit.replayer import ReplayError, replay_files, replay_runs

    # By form alone: a package is a folder too, and a check of its files could pass with nothing checked.
    if first and not _MODULE.fullmatch(first) and target:
        files, first = [Path(first), *(files or ())], None
    target = _required(first or target)
    if files and (type or version or tag):
        raise InputError("--type, --version and --tag choose among open runs, so they do not go with files.")
    app = load_app(target) if files else resolve_app(target, domain)
    results: Sequence[Replayed]
    failure = None
    try:
        with output.progress_bar("Replaying") as progress:
            if files:
                results = replay_files(app, files, skip_unknown=skip_unknown, progress=progress)
            else:
                results = with_client(
                    app,
                    lambda client: replay_runs(
                        client,
                        skip_unknown=skip_unknown,
                        progress=progress,
                        type=type,
                        version=version,
                        tag=tag,
                    ),
                )
    except ReplayError as error:
        results, failure = error.results, error
    for result in results:
        if result.problem:
            verdict = "SKIPPED" if result.unknown and skip_unknown else "FAILED"
            output.show(f"{verdict} {result.source}: {result.problem}")
    if failure is None:
        count = sum(not result.unknown for result in results)
        skipped = f"; {len(results) - count:,} skipped" if count < len(results) else ""
        output.show(f"{count:,} {'history replays' if count == 1 else 'histories replay'}{skipped}.")
        return
    output.show(failure.summary)
    if any(result.unknown for result in failure.failures):
        output.note("If other apps own those workflow types, pass --skip-unknown.")
    if failure.failures or not allow_empty:
        raise typer.Exit(Exit.NO_RESULT)


def _required(target: str | None) -> str:
    if not target:
        raise InputError("No App is given. Put MODULE:APP first, pass --app, or set SWFKIT_APP.")
    return target


def stack(
    first: AppArgument = None,
    id: OptionalId = None,
    run_id: RunIdOption = None,
    as_json: JsonOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Replay a run here, and print the source line at which each of its tasks waits."""
    from swfkit import replayer

    if id is None:
        first, id = None, first
    if id is None:
        raise InputError("Give a workflow id, as in: swfkit stack shop:app order-7.")
    target = _required(first or target)

    async def read(client: "Client") -> "Replayed":
        run = client.run(id, run_id=run_id)
        return await replayer.stack(client, run if run_id else await run.latest())

    result = with_client(resolve_app(target, domain), read)
    if result.unknown:
        raise ConfigurationError(f"{result.source}: {result.problem} Name the app that implements it.")
    if as_json:
        tasks = [
            {
                "name": name,
                "frames": [dict(zip(("file", "line", "function"), f, strict=True)) for f in frames],
            }
            for name, frames in result.stacks
        ]
        output.show_json({"tasks": tasks, "problem": result.problem})
    else:
        for name, frames in result.stacks:
            output.show(name, colour=False)
            for file, line, function in frames:
                where = f"{file}:{line} in {function}" if function else f"started at {file}:{line}"
                output.show(f"  {where}\n    {linecache.getline(file, line).strip()}", colour=False)
        if result.problem:
            output.show(f"This code stalls the run: {result.problem}", colour=False)
        elif not result.stacks:
            output.show(f"{result.source} has no workflow code running. See `swfkit describe`.")
    if result.problem:
        raise typer.Exit(Exit.STALLED)
