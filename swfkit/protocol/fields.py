"""Where payloads sit in events and decisions, and how the tries of one call are named."""

PAYLOADS = ("input", "result", "details")
"""The members of an event's or decision's attributes that codecs cover."""


def try_id(call: str, number: int) -> str:
    """The id of one try of a call. The back-off timer before a try has the try's id."""
    return call if number == 1 else f"{call}~{number}"


def split_try(command_id: str) -> tuple[str, int]:
    """The call and the number of the try."""
    call, _, number = command_id.rpartition("~")
    return (call, int(number)) if call and number.isdecimal() else (command_id, 1)
