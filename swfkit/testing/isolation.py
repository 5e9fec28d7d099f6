"""AWS settings under which nothing can reach AWS, or look for credentials on the network."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlsplit

NOWHERE = "http://127.0.0.1:1"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_KEPT = ("AWS_REGION", "AWS_DEFAULT_REGION")


@contextmanager
def isolation() -> Iterator[None]:
    """Use those settings for a while, unless a fixture already does."""
    changes = {} if os.environ.get("AWS_ACCESS_KEY_ID") == "testing" else isolated(os.environ)
    before = {name: os.environ.get(name) for name in changes}
    _apply(changes)
    try:
        yield
    finally:
        _apply(before)


def _apply(changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def isolated(environ: Mapping[str, str], endpoint: str | None = None) -> dict[str, str | None]:
    """The variables to set, and with None to remove. Without `endpoint`, those on this machine stay."""
    local = {
        name: url
        for name, url in environ.items()
        if name.startswith("AWS_ENDPOINT_URL") and not endpoint and urlsplit(url).hostname in _LOOPBACK
    }
    unproxied = ",".join(filter(None, [environ.get("no_proxy") or environ.get("NO_PROXY"), *_LOOPBACK[:2]]))
    return {
        **{name: None for name in environ if name.startswith("AWS_") and name not in _KEPT},
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": environ.get("AWS_DEFAULT_REGION", "us-east-1"),
        "AWS_ENDPOINT_URL": endpoint or NOWHERE,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "*" if unproxied.startswith("*") else unproxied,
        **local,
    }
