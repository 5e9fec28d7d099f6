import gc
from pathlib import Path

import pytest

RECORDINGS = Path(__file__).parents[2] / "shared" / "recordings"


@pytest.fixture(scope="session")
def recordings():
    """Histories recorded from the real service. They are not part of the project, so they may be absent."""
    files = sorted(RECORDINGS.glob("*/*.json"))
    if not files:
        pytest.skip("no recordings of the real service beside the checkout")
    return files


def pytest_collection_finish():
    # Otherwise each full collection walks every imported module and collected test.
    gc.freeze()
