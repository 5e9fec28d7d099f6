"""The error for a missing `otel` extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from swfkit.errors import ConfigurationError


@contextmanager
def importing_otel(feature: str) -> Iterator[None]:
    """Wraps the imports that `feature` needs."""
    try:
        yield
    except ImportError as error:
        raise ConfigurationError(f"{feature} needs an extra: pip install 'swfkit[otel]'.") from error
