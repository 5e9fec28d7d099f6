"""Testing workflows: the real worker and client on the local SWF, with time that skips.

Time moves only while the test waits and nothing else can run. The worker and client know nothing of
this package. pytest imports it at start-up, so it loads its parts when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swfkit.local import Behaviour
    from swfkit.testing.alone import ActivityRun
    from swfkit.testing.environment import Environment
    from swfkit.testing.failures import Stalled, Stuck, Unsupported
    from swfkit.testing.moto import MotoEnvironment, MotoServer

__all__ = [
    "ActivityRun",
    "Behaviour",
    "Environment",
    "MotoEnvironment",
    "MotoServer",
    "Stalled",
    "Stuck",
    "Unsupported",
]

_HOMES = {
    "ActivityRun": "swfkit.testing.alone",
    "Behaviour": "swfkit.local",
    "Environment": "swfkit.testing.environment",
    "MotoEnvironment": "swfkit.testing.moto",
    "MotoServer": "swfkit.testing.moto",
    "Stalled": "swfkit.testing.failures",
    "Stuck": "swfkit.testing.failures",
    "Unsupported": "swfkit.testing.failures",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'swfkit.testing' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
