"""moto on loopback, with cancellation and a lock added to its SWF.

The additions are subclasses that only `MotoServer` uses, so any other moto in the process stays stock.
Whatever else moto lacks is refused before it takes effect.
"""

from importlib.util import find_spec

if not (find_spec("moto") and find_spec("flask")):
    raise ImportError("Testing on moto needs its server. Install swfkit[test].")

from swfkit.testing.moto.environment import MotoEnvironment
from swfkit.testing.moto.server import MotoServer

__all__ = ["MotoEnvironment", "MotoServer"]
