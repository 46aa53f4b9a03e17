import os
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
import pytest
from moto.server import ThreadedMotoServer
from playwright.sync_api import sync_playwright

from lab import free_port
from pictures import png


@pytest.fixture(scope="session")
def lab(real_lab):
    return real_lab


@pytest.fixture(scope="session")
def annotators(lab):
    """Three accounts besides the admin's."""
    return [lab.annotator() for _ in range(3)]


@pytest.fixture
def stopped_backend(real_backend):
    return real_backend


@pytest.fixture
def backend(stopped_backend):
    return stopped_backend.start()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--enable-unsafe-swiftshader"]
        path = shutil.which(os.getenv("CHROMIUM", "chromium"))
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def new_page(browser):
    contexts = []

    def keep_local(route):
        # Label Studio fetches its tips from the internet when a browser asks for them.
        url = route.request.url
        is_local = url.startswith("http://127.0.0.1:") and "heidi-tips" not in url
        route.continue_() if is_local else route.abort()

    def make(**options):
        contexts.append(browser.new_context(viewport={"width": 1366, "height": 800}, **options))
        contexts[-1].route("**/*", keep_local)
        return contexts[-1].new_page()

    yield make
    for context in contexts:
        context.close()


@pytest.fixture
def bucket():
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    keys = {
        "aws_access_key_id": "test",
        "aws_secret_access_key": "test",
        "region_name": "us-east-1",
    }
    client = boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}", **keys)
    client.create_bucket(Bucket="slides")
    client.put_object(Bucket="slides", Key="a b.png", Body=png(1))
    yield keys | {"bucket": "slides", "s3_endpoint": f"http://127.0.0.1:{port}"}
    server.stop()


@pytest.fixture
def web_server():
    """Serves `answer(request) -> (status, headers, body)` on loopback."""

    @contextmanager
    def serve(answer):
        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                status, headers, body = answer(self)
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PATCH = do_DELETE = respond

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    return serve
