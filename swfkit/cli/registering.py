"""`register`, `deprecate` and `undeprecate`."""

from typing import Annotated, Any

import typer

from swfkit.cli import output
from swfkit.cli.loading import resolve_app
from swfkit.cli.options import AppArgument, AppOption, DomainOption
from swfkit.cli.session import with_client
from swfkit.definitions.app import App
from swfkit.definitions.functions import Activity, Workflow

Name = Annotated[str, typer.Argument(metavar="TYPE", help="The name of the type.")]
Version = Annotated[str, typer.Argument(metavar="VERSION", help="Its version.")]
ActivityOption = Annotated[bool, typer.Option("--activity", help="An activity type, not a workflow type.")]


def register(
    app: AppArgument = None,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Register a domain and an App's types, unless they exist."""
    loaded = resolve_app(app or target, domain)
    with_client(loaded, lambda client: client.register())
    workflows, activities = (
        sum(not each.stub for each in table.values()) for table in (loaded.workflows, loaded.activities)
    )
    output.note(f"Registered in {loaded.domain}: workflow types {workflows}, activity types {activities}.")


def deprecate(
    name: Name,
    version: Version,
    activity: ActivityOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Refuse new runs or tasks of a type."""
    with_client(resolve_app(target, domain), lambda client: client.deprecate(_stub(name, version, activity)))
    output.note(f"Deprecated {name} version {version}.")


def undeprecate(
    name: Name,
    version: Version,
    activity: ActivityOption = False,
    target: AppOption = None,
    domain: DomainOption = None,
) -> None:
    """Allow a deprecated type again."""
    with_client(
        resolve_app(target, domain), lambda client: client.undeprecate(_stub(name, version, activity))
    )
    output.note(f"Undeprecated {name} version {version}.")


def _stub(name: str, version: str, activity: bool) -> Workflow[..., Any] | Activity[..., Any]:
    """A type by name alone: one that is being retired has often left the code already."""

    async def signature() -> None: ...

    if activity:
        return App().activity_stub(name=name, version=version)(signature)
    return App().workflow_stub(name=name, version=version)(signature)
