"""The same work in other libraries. These modules run in the peers' Python, which has no swfkit."""

import json
import sys


def answer(**commands):
    """The other end of `Process.ask`."""
    for line in sys.stdin:
        command, *args = json.loads(line)
        print(json.dumps(commands[command](*args)), flush=True)
