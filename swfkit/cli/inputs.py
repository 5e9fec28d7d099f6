"""Input from the command line, a file or standard input, checked against the app's types."""

import inspect
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from swfkit.cli.exits import InputError
from swfkit.definitions.app import App
from swfkit.definitions.functions import Definition, Workflow
from swfkit.definitions.signals import Channel
from swfkit.errors import PayloadError
from swfkit.payloads.codecs import MAX_DECODED
from swfkit.payloads.converters import Arguments, Json

D = TypeVar("D", bound=Definition[Any])
C = TypeVar("C", bound=Channel[Any])


def read(inline: str | None, file: Path | None) -> str:
    """The text that was given. `-` stands for standard input."""
    if inline is not None and file is not None:
        raise InputError("Give the input inline or with --file, not both.")
    source = file or "The input"
    try:
        if "-" in (inline, str(file)):
            data = sys.stdin.buffer.read(MAX_DECODED + 1)
        elif file:
            with file.open("rb") as stream:
                data = stream.read(MAX_DECODED + 1)
        else:
            data = (inline or "").encode()
        if len(data) > MAX_DECODED:
            raise InputError(f"{source} is larger than {MAX_DECODED:,} bytes. Pass a reference instead.")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None


def parse(text: str, advice: str = "") -> Any:
    """The value of JSON text that can only be read one way."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ValueError(f"the key {key!r} is given twice")
            found[key] = value
        return found

    def constant(name: str) -> None:
        raise ValueError(f"{name} is not a JSON number")

    try:
        return json.loads(text, object_pairs_hook=members, parse_constant=constant)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The input is not valid JSON: {error}.{advice}") from None


def quoted(text: str) -> str:
    """Bare words as a JSON string, so that a typed body needs no second pair of quotes in a shell."""
    if not text or text.lstrip().startswith(("{", "[", '"')):
        return text
    try:
        json.loads(text)
    except ValueError:
        return json.dumps(text)
    return text


def check_untyped(text: str) -> None:
    """With no type to go by, refuse only what was meant as JSON and is not."""
    if text.lstrip().startswith(("{", "[")):
        parse(text, " To send it as it is, pass --raw.")


def check_typed(text: str, round_trip: Callable[[str], str]) -> None:
    """Refuse JSON that does not fit a type, or that has a key which decoding would drop in silence."""
    given = parse(text)
    sent = round_trip(text)
    known: set[str] = set()
    for holder, key, path in _missing(given, json.loads(sent), "$"):
        if path in known:
            continue
        # An encoder may also leave out a field that has its default, but then the field's value matters.
        value, holder[key] = holder[key], {"": [holder[key]]}
        try:
            if json.loads(round_trip(json.dumps(given))) == json.loads(sent):
                raise InputError(f"The input has `{path}`, but its type has no such field.")
        except PayloadError:
            pass
        holder[key] = value
        known.add(path)


def _missing(given: Any, sent: Any, path: str) -> Iterator[tuple[dict[str, Any], str, str]]:
    if isinstance(given, dict) and isinstance(sent, dict):
        for key in given:
            if key in sent:
                yield from _missing(given[key], sent[key], f"{path}.{key}")
            elif (path, key) != ("$", "$"):
                yield given, key, f"{path}.{key}"
    elif isinstance(given, list) and isinstance(sent, list):
        for first, second in zip(given, sent, strict=False):
            yield from _missing(first, second, f"{path}[]")


def typed_arguments(workflow: Workflow[..., Any], text: str) -> Arguments:
    """The arguments in an input, checked against the workflow's types. Defaults are left to the receiver."""
    converter = workflow.converter
    if not isinstance(converter, Json):
        return converter.decode_input(text)

    def given(text: str) -> Arguments:
        args, kwargs = converter.decode_input(text)
        names, bound = json.loads(text), inspect.signature(workflow.fn).bind(*args, **kwargs)
        for name, parameter in reversed([*bound.signature.parameters.items()]):
            if name not in names:
                del bound.arguments[name]
            elif parameter.kind is parameter.POSITIONAL_ONLY:
                break  # No call can pass this one without those before it.
        return bound.args, bound.kwargs

    check_typed(text or "{}", lambda text: converter.encode_input(*given(text)))
    return given(text or "{}")


def definition(definitions: Iterable[D], name: str, version: str | None, what: str) -> D:
    """The app's type of this name."""
    known = list(definitions)
    named = [each for each in known if each.name == name]
    matching = [each for each in named if version in (None, each.version)]
    if len(matching) == 1:
        return matching[0]
    if not named:
        raise InputError(f"The App has no {what} {name!r}. {_choices(each.name for each in known)}")
    raise InputError(f"Choose one {what} {name} with --version. {_choices(each.version for each in named)}")


def channel(app: App, target: str, kind: type[C], name: str) -> C:
    """The signal or request of this name. An App does not list them, so they are sought among globals."""
    own = {target.partition(":")[0], *(each.fn.__module__ for each in app.workflows.values())}
    packages = {module.partition(".")[0] for module in own}
    near = [sys.modules[module] for module in own if module in sys.modules]
    near += [value for module in near for value in vars(module).values() if type(value) is ModuleType]
    far = [module for key, module in list(sys.modules.items()) if key.partition(".")[0] in packages]
    names: set[str] = set()
    for modules in (near, far):
        found: list[C] = [
            each for module in modules for each in vars(module).values() if issubclass(type(each), kind)
        ]
        names = names or {each.name for each in found}
        by_type = {getattr(each, "__orig_class__", None): each for each in found if each.name == name}
        if len(by_type) > 1:
            raise InputError(f"{name!r} is declared with several types. To send it unchecked, pass --raw.")
        if by_type:
            return by_type.popitem()[1]
    raise InputError(
        f"The App declares no {kind.__name__} {name!r}. {_choices(names)} To send it unchecked, pass --raw."
    )


def _choices(names: Iterable[str]) -> str:
    return f"It has: {', '.join(sorted(set(names))) or 'none'}."
