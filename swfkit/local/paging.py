"""Cuts a page from anything sorted."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from swfkit.local.service import Service
from swfkit.local.state import Wire

T = TypeVar("T")


def page_size(service: Service, params: Wire) -> int:
    """The size asked for is only a ceiling, and 0 asks for the default."""
    ceiling = service.behaviour.page_size
    return min(params.get("maximumPageSize") or ceiling, ceiling)


def page(
    service: Service,
    params: Wire,
    query: tuple[object, ...],
    items: Sequence[T],
    key: Callable[[T], list[Any]],
    *,
    within: tuple[int, int] | None = None,
    descending: bool = False,
) -> tuple[Sequence[T], Wire]:
    """A page of `items`, which are sorted by `key`, and the response member that leads to the next.

    The token holds the last key served, so items that come and go between pages shift nothing.
    """
    low, high = within or (0, len(items))
    descending ^= bool(params.get("reverseOrder"))
    query = (*query, descending)
    if token := params.get("nextPageToken"):
        last = service.tokens.page(token, query, service.now)
        if descending:
            high = bisect_left(items, last, low, high, key=key)
        else:
            low = bisect_right(items, last, low, high, key=key)
    size = page_size(service, params)
    served = items[max(low, high - size) : high][::-1] if descending else items[low : min(high, low + size)]
    if high - low <= size:
        return served, {}
    return served, {"nextPageToken": service.tokens.for_page(query, service.now, key(served[-1]))}
