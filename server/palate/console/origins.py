"""Tells the console's own page from any other that a browser has open."""

from collections.abc import Collection
from email.message import Message
from ipaddress import ip_address
from urllib.parse import urlsplit

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


def objection(headers: Message, names: Collection[str]) -> str:
    """Why a request is refused, or nothing. `names` are the console's besides localhost."""
    host = headers.get("Host", "").lower()
    if not _is_own(host, names):
        return "the console does not go by that name; start it with --host NAME"
    origins = None, f"http://{host}", f"https://{host}"
    if headers.get("Origin") not in origins or headers.get("Sec-Fetch-Site", "none") not in (
        "none",
        "same-origin",
    ):
        return "the console takes no request from another site; enter its address yourself"
    return ""


def _is_own(host: str, names: Collection[str]) -> bool:
    """Anyone can point a name of theirs at this machine, but an address stands for itself."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or name in names or bool(ip_address(name))
    except ValueError:
        return False
