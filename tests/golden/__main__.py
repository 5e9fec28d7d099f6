"""`python -m tests.golden check` replays the golden histories. `record` writes those of a new play."""

import sys

from tests.golden.check import FILES, FOLDER, check

match sys.argv[1:]:
    case ["record"]:
        from tests.golden.record import record

        record(FOLDER)
    case ["check"] if FILES:
        for path in FILES:
            check(path)
        print(f"{len(FILES)} golden histories replay.")
    case _:
        sys.exit(__doc__)
