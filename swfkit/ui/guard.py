"""Keeps other sites from reading the page or acting through it.

The page has no sign-in: it acts with the AWS credentials of the process that serves it. So it answers
only to a loopback name, which defeats DNS rebinding, and takes a POST only from its own origin.
"""

from aiohttp import web

from swfkit.transport.aws import is_loopback

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refusal(request: web.Request) -> str | None:
    """Why a request may not be answered, if it may not."""
    host = request.headers.get("Host", "")
    try:
        if not is_loopback(f"//{host}"):
            return "This page answers only at 127.0.0.1 or localhost."
    except ValueError:
        return "The Host header is malformed."
    origin = request.headers.get("Origin")
    if origin != f"{request.scheme}://{host}" and (origin or request.method == "POST"):
        return "This request did not come from the page itself."
    # Another site may link here, but not spend the account's API quota through images or frames.
    from_elsewhere = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if from_elsewhere and request.headers.get("Sec-Fetch-Dest") != "document":
        return "Other sites may not load this page."
    return None
