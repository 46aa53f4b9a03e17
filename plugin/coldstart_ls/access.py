"""Who may call the backend."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from flask import Response, request

from coldstart_ls.context import HOOK_HEADER, Context
from coldstart_ls.errors import StartError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_host(context: Context, host: str) -> None:
    if not is_loopback(host) and not context.password:
        raise StartError(
            f"Listening on {host} needs a credential. Set COLDSTART_PASSWORD, and enter it in "
            "Label Studio under Basic Authentication."
        )


def check_password(password: str) -> Response | None:
    """The refusal to send, if the request lacks the password. Any user name will do."""
    if request.authorization and _same(request.authorization.password, password):
        return None
    return Response(
        "A password is needed.\n", 401, {"WWW-Authenticate": 'Basic realm="Cold Start"'}
    )


def check_studio(context: Context) -> Response | None:
    """The refusal to send, if the request may not use Label Studio's four routes."""
    if context.password:
        if request.path == "/webhook" and _same(
            request.headers.get(HOOK_HEADER), context.hook_secret
        ):
            return None
        return check_password(context.password)
    # A web page can point its own host name at loopback, but cannot change the Host header.
    named = urlsplit(f"//{request.host}").hostname
    if is_loopback(named or "") and is_loopback(request.remote_addr or ""):
        return None
    reason = "Set COLDSTART_PASSWORD to reach the backend from beyond loopback"
    return Response(f"{reason}.\n", f"403 {reason}")


def _same(given: str | None, expected: str | None) -> bool:
    return bool(given and expected and hmac.compare_digest(given.encode(), expected.encode()))
