"""Finding the user's App."""

import importlib
import os
import sys
import traceback

from swfkit.definitions.app import App
from swfkit.errors import ConfigurationError


def load_app(target: str) -> App:
    """Import `module:name`, also from the current directory. The name defaults to `app`."""
    module_name, _, name = target.partition(":")
    name = name or "app"
    if module_name.endswith(".py") or not all(part.isidentifier() for part in module_name.split(".")):
        raise ConfigurationError(
            f"{target!r} is not module:name. For app in shop/orders.py, use shop.orders:app."
        )
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise ConfigurationError(
                f"There is no module {module_name!r} in {os.getcwd()} or among the installed packages."
            ) from None
        raise ConfigurationError(
            f"Importing {module_name} failed{_where(error)}: {type(error).__name__}: {error}"
        ) from error
    app = getattr(module, name, None)
    if not isinstance(app, App):
        apps = [f"{module_name}:{key}" for key, value in vars(module).items() if isinstance(value, App)]
        hint = f"Use {' or '.join(apps)}." if apps else "It defines none."
        raise ConfigurationError(f"{module_name} has no swfkit.App named {name!r}. {hint}")
    return app


def _where(error: Exception) -> str:
    """The last line of the user's own code that an import ran."""
    ours = (os.path.dirname(os.path.dirname(__file__)), os.path.dirname(importlib.__file__), "<")
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)
    ]
    return f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""


def resolve_app(target: str | None, domain: str | None) -> App:
    """The app that `--app` and `--domain` stand for. A domain that is given replaces the app's own."""
    if not target and not domain:
        raise ConfigurationError("No domain is given. Pass --domain or --app, or set SWFKIT_DOMAIN.")
    app = load_app(target) if target else App()
    if not domain:
        return app
    try:
        moved = App(domain=domain, task_list=app.task_list, codecs=app.codecs, middleware=app.middleware)
    except ValueError as error:
        raise ConfigurationError(str(error)) from None
    moved.workflows, moved.activities, moved.resources = app.workflows, app.activities, app.resources
    return moved
