"""Fetching the image that a task names, from wherever it is kept."""

import base64
import ipaddress
import posixpath
import socket
import time
from urllib.parse import quote, unquote, urljoin, urlsplit
from urllib.request import urlopen

import requests
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from coldstart.errors import UnreadableImageError
from coldstart.images.limits import check_bytes
from coldstart_ls.client import Studio
from coldstart_ls.errors import DownloadError, NotFoundError, RefusedError

CLOUD_SCHEMES = ("s3", "gs", "azure-blob")
FILE_ROUTES = ("/data/upload/", "/data/local-files/", "/storage-data/uploaded/")
MAX_REDIRECTS = 5
MAX_SECONDS = 300
# Cloud metadata services that are not on a link-local address.
METADATA = {ipaddress.ip_address("fd00:ec2::254"), ipaddress.ip_address("100.100.100.200")}


def download(studio: Studio, task: int, source: str) -> bytes:
    """The bytes behind `source`, which must come from Label Studio's own record of the task."""
    try:
        if source.startswith("data:"):
            with urlopen(source) as inline:
                return bytes(inline.read())
        route = studio_route(studio.url, task, source)
        response = studio.open("GET", route) if route else _get(source)
        for _ in range(MAX_REDIRECTS):
            if not response.is_redirect:
                return _body(response)
            response.close()
            response = _get(urljoin(response.url, response.headers["Location"]))
    except (NotFoundError, RefusedError):
        raise DownloadError(
            "Label Studio does not serve the file; check that it exists and that a source storage "
            "of the project covers it"
        ) from None
    except (OSError, HTTPError) as error:
        # Not the error's text, which quotes the address: a presigned one is a credential.
        raise DownloadError(f"the download failed ({type(error).__name__})") from None
    except UnreadableImageError:
        raise
    except ValueError:
        raise UnreadableImageError("its address or inline data is malformed") from None
    raise DownloadError(f"its address redirects more than {MAX_REDIRECTS} times")


def studio_route(studio_url: str, task: int, source: str) -> str | None:
    """The path at which Label Studio serves the file, or None for a file on the open web.

    Only Label Studio's file routes get the token, so a task cannot aim it at the API.
    """
    if source.startswith("upload/"):  # Where Label Studio keeps its uploads in S3 or MinIO.
        source = quote(f"/data/{source}")
    parts, home = urlsplit(source), urlsplit(studio_url)
    if parts.scheme in CLOUD_SCHEMES:
        # Its newer name, /resolve/, needs Label Studio 1.18.
        return (
            f"/tasks/{task}/presign/?fileuri={base64.urlsafe_b64encode(source.encode()).decode()}"
        )
    # With HOST set, Label Studio names its files by its public address, which may not be ours.
    query = f"?{parts.query}" if parts.query else ""
    is_ours = not parts.netloc or parts.netloc == home.netloc
    for route in FILE_ROUTES:
        _, found, rest = parts.path.partition(route)
        names_a_file = route == FILE_ROUTES[1] and parts.query.startswith("d=")
        stays = posixpath.normpath(unquote(route + rest) + "/.").startswith(route.rstrip("/"))
        if found and stays and (is_ours or names_a_file):
            return route + rest + query
    return None


def check_address(url: str) -> None:
    """Refuse what is not a web address, and what leads to a cloud machine's metadata."""
    parts = parse_url(url)  # The parser that makes the connection, so that both see one host.
    if parts.scheme not in ("http", "https") or not parts.host:
        raise UnreadableImageError(
            "its address is not an upload, a storage file, a web URL or inline data"
        )
    for found in socket.getaddrinfo(parts.host.strip("[]"), None):
        address = ipaddress.ip_address(found[4][0])
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_link_local or address in METADATA:
            raise UnreadableImageError("its address is link-local, which is never fetched")


def _get(url: str) -> requests.Response:
    check_address(url)
    response = requests.get(url, timeout=(10, 60), allow_redirects=False, stream=True)
    if not response.ok:
        response.close()
        raise DownloadError(f"its server answered {response.status_code}")
    return response


def _body(response: requests.Response) -> bytes:
    deadline = time.monotonic() + MAX_SECONDS
    body = bytearray()
    with response:
        check_bytes(int(response.headers.get("Content-Length", 0)))
        for chunk in response.iter_content(2**16):
            body += chunk
            check_bytes(len(body))
            if time.monotonic() > deadline:
                raise DownloadError(f"the download took over {MAX_SECONDS} s")
    return bytes(body)
