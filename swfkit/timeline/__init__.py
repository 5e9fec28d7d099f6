"""The one reading of a history that people see: on the command line, in tests and on the web page.

It reads the runs of any library, in time linear in the events, and never runs workflow code. Apart
from `load_history` it does no I/O. Text from a history stays as it is until `text` or a page shows it.
"""

from swfkit.timeline.decoding import decode_events
from swfkit.timeline.files import load_history
from swfkit.timeline.model import DecisionTask, Link, Mark, Span, Stall
from swfkit.timeline.reader import Timeline

__all__ = ["DecisionTask", "Link", "Mark", "Span", "Stall", "Timeline", "decode_events", "load_history"]
