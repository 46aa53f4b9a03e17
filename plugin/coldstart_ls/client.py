"""Label Studio's HTTP API: tokens, retries, paging and errors."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import requests

from coldstart_ls.errors import (
    NotFoundError,
    RefusedError,
    StartError,
    StudioDownError,
    TokenError,
)

Json = dict[str, Any]
Transport = Callable[..., requests.Response]
"""Takes the arguments of `requests.request`."""

TIMEOUT = (5, 180)
RETRY_PAUSES = (0.2, 1.0)
ACCESS_SECONDS = 240  # Label Studio's access tokens last 300 s.
PAGE_SIZE = 5000
TOKEN_REMEDY = (
    "Label Studio does not accept the token. Copy a personal access token from Account & Settings "
    "into LABEL_STUDIO_API_KEY and restart; legacy tokens work only where they are enabled."
)


class Studio:
    """One Label Studio. Safe to share between threads."""

    def __init__(self, url: str, token: str, transport: Transport = requests.request) -> None:
        url = url.strip().rstrip("/")
        self.url = url if "://" in url else f"http://{url}"
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise StartError("LABEL_STUDIO_URL must be an address such as http://localhost:8080.")
        self.token = token.strip().strip("\"'").removeprefix("Token ").removeprefix("Bearer ")
        if not (self.token.isascii() and self.token.isprintable() and self.token):
            raise TokenError(TOKEN_REMEDY)
        self.clock = datetime.now(UTC)
        """Label Studio's own time at its latest answer."""
        self._transport = transport
        self._access = ("", 0.0)
        self._lock = threading.Lock()

    def call(self, method: str, path: str, body: object = None, **params: object) -> Any:
        response = self.open(method, path, body, params)
        if response.is_redirect:
            raise RefusedError(f"{self.url} redirects. Set LABEL_STUDIO_URL to the final address.")
        try:
            return response.json() if response.content else None
        except requests.RequestException:
            raise StudioDownError(
                f"{self.url} does not answer like Label Studio. Check LABEL_STUDIO_URL."
            ) from None

    def open(
        self, method: str, path: str, body: object = None, params: Json | None = None
    ) -> requests.Response:
        """A streamed, successful response. Redirects are not followed, so the token stays here."""
        # A POST that timed out may have been carried out. Its caller reads again instead.
        pauses = list(RETRY_PAUSES) if method != "POST" else []
        renewed = False
        while True:
            try:
                return self._send(method, path, body, params, self._authorization())
            except TokenError:
                if renewed or not self._access[0]:
                    raise
                renewed, self._access = True, ("", 0.0)
            except StudioDownError:
                if not pauses:
                    raise
                time.sleep(pauses.pop(0))

    def identity(self) -> str:
        """The same at any address, and different for a new database at the same one."""
        organisation = self.call("GET", "/api/current-user/whoami")["active_organization"]
        created = self.call("GET", f"/api/organizations/{organisation}")["created_at"]
        return f"{organisation} {datetime.fromisoformat(created).astimezone(UTC).isoformat()}"

    def tasks(self, project: int, where: Sequence[Json] = (), **params: object) -> Iterator[Json]:
        """Every task that passes the filters. Paged by id, so deletions do not shift the pages."""
        last = 0
        while True:
            items = [*where, task_filter("id", "greater", last)]
            page = self.task_page(project, {"filters": all_of(items)}, PAGE_SIZE, **params)
            yield from page["tasks"]
            if len(page["tasks"]) >= page["total"] or not page["tasks"]:
                return
            last = page["tasks"][-1]["id"]

    def task_page(self, project: int, query: Json, size: int, **params: object) -> Json:
        page: Json = self.call(
            "GET",
            "/api/tasks",
            project=project,
            page_size=size,
            resolve_uri="false",
            query=json.dumps({"ordering": ["tasks:id"], **query}, separators=(",", ":")),
            **params,
        )
        return page

    def _authorization(self) -> str:
        if self.token.count(".") != 2:
            return f"Token {self.token}"
        # A personal access token is a refresh token, which only buys short-lived ones.
        with self._lock:
            if time.monotonic() >= self._access[1] or not self._access[0]:
                try:
                    reply = self._send("POST", "/api/token/refresh/", {"refresh": self.token})
                    self._access = (reply.json()["access"], time.monotonic() + ACCESS_SECONDS)
                except (RefusedError, requests.RequestException):
                    raise TokenError(TOKEN_REMEDY) from None
            return f"Bearer {self._access[0]}"

    def _send(
        self, method: str, path: str, body: object, params: Json | None = None, auth: str = ""
    ) -> requests.Response:
        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            # As `auth`, not as a header, which an entry in ~/.netrc would replace.
            request.headers.update({"Authorization": auth} if auth else {})
            return request

        try:
            # A new connection each time: Label Studio's server stalls 40 ms on a kept-alive one.
            response = self._transport(
                method,
                self.url + path,
                json=body,
                params=params,
                auth=sign,
                timeout=TIMEOUT,
                allow_redirects=False,
                stream=True,
                proxies={"no_proxy": "localhost,127.0.0.1,::1"},
            )
        except requests.RequestException as error:
            raise StudioDownError(
                f"Label Studio does not answer at {self.url} ({type(error).__name__}). "
                "Start it, or check LABEL_STUDIO_URL."
            ) from None
        if "Date" in response.headers:
            self.clock = parsedate_to_datetime(response.headers["Date"])
        if response.ok:
            return response
        with response:
            status, request = response.status_code, f"{method} {path.partition('?')[0]}"
            if status == 401:
                raise TokenError(TOKEN_REMEDY)
            if status == 404:
                raise NotFoundError(f"Label Studio has nothing at {request}.")
            if status >= 500 or status == 429:
                raise StudioDownError(f"Label Studio answered {status} to {request}. See its log.")
            reason = _reason(response).replace(self.token, "[token]")
            raise RefusedError(f"Label Studio refused {request} ({status}): {reason}")


def task_filter(column: str, operator: str, value: object, kind: str = "Number") -> Json:
    return {"filter": f"filter:tasks:{column}", "operator": operator, "type": kind, "value": value}


def all_of(filters: Sequence[Json]) -> Json:
    return {"conjunction": "and", "items": list(filters)}


def _reason(response: requests.Response) -> str:
    try:
        reply = response.json()
        return str(reply.get("validation_errors") or reply["detail"])[:500]
    except (requests.RequestException, AttributeError, KeyError):
        return response.reason
