"""Who gets an answer from the backend, and where it sends requests and its token."""

import logging

import pytest

from coldstart.errors import UnreadableImageError
from coldstart_ls.cli.log import Lines
from coldstart_ls.client import Studio
from coldstart_ls.context import Context
from coldstart_ls.job.downloads import check_address, studio_route
from coldstart_ls.launcher.config import config_for
from coldstart_ls.loop.service import Service
from coldstart_ls.server.app import MAX_REQUEST_BYTES, create_app
from lab import free_port

HOME = "https://lab.example/studio"


@pytest.fixture
def serve(tmp_path):
    services = []

    def make(password=None):
        studio = Studio(f"http://127.0.0.1:{free_port()}", "token")
        services.append(Service(Context(studio, tmp_path, password=password)))
        return create_app(services[0]), services[0]

    yield make
    services[0].close()


def test_without_the_password_every_route_refuses(serve):
    app, service = serve("secret")
    urls, asked = app.url_map.bind("localhost"), 0
    for rule in app.url_map.iter_rules():
        values = {"project": 1, "task": 1, "kind": "onnx", "filename": "main.js"}
        path = urls.build(rule.endpoint, {name: values[name] for name in rule.arguments})
        for auth in (None, ("coldstart", "wrong"), ("coldstart", "é")):
            method = "POST" if "POST" in rule.methods else "GET"
            reply = app.test_client().open(
                path, method=method, json={"project": {"id": 1}}, auth=auth
            )
            assert reply.status_code == 401
        asked += 1
    assert asked > 15
    assert not service.views
    assert app.test_client().get("/health", auth=("anyone", "secret")).status_code == 200


def test_without_a_password_only_loopback_is_answered_and_the_dashboard_still_asks(serve):
    client = serve()[0].test_client()
    assert client.get("/health").status_code == 200
    assert client.get("/health", headers={"Host": "rebound.example"}).status_code == 403
    assert client.get("/health", environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code == 403
    assert client.get("/").status_code == 401


def test_bad_requests_are_refused_and_the_reason_stays_text(serve):
    client = serve()[0].test_client()
    body = {"project": "1.2", "schema": config_for("ab"), "extra_params": {"<b>\r\nX: é": 1}}
    status = client.post("/setup", json=body).status
    assert status.startswith("400 unknown setting")
    assert status.isascii()
    assert not set(status) & set("<>\r\n")
    assert client.post("/predict", json={"project": "x", "tasks": []}).status_code == 400
    assert client.post("/predict", json=[]).status_code == 400
    huge = {"CONTENT_LENGTH": str(MAX_REQUEST_BYTES + 1)}
    assert client.post("/predict", json={}, environ_overrides=huge).status_code == 413


def test_listening_beyond_loopback_needs_a_credential(command, monkeypatch):
    assert "Set LABEL_STUDIO_URL" in command("serve", ok=False).stderr
    monkeypatch.setenv("LABEL_STUDIO_URL", f"127.0.0.1:{free_port()}")
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "token")
    assert "COLDSTART_PASSWORD" in command("serve", "--host", "0.0.0.0", ok=False).stderr


@pytest.mark.parametrize(
    "url",
    [
        "http://169.254.0.9/a",
        "http://[fe80::9]/a",
        "http://[::ffff:169.254.0.9]/",
        "http://2851995657/",
        "ftp://127.0.0.1/a",
        "file:///etc/hostname",
        "/api/users",
    ],
)
def test_the_address_rule_alone_refuses(url):
    """Numeric hosts are parsed, not looked up, and no connection is opened."""
    with pytest.raises(UnreadableImageError):
        check_address(url)


@pytest.mark.parametrize(
    ("source", "route"),
    [
        ("/data/upload/4/a.png", "/data/upload/4/a.png"),
        ("upload/4/a #1.png", "/data/upload/4/a%20%231.png"),
        ("upload/../../api/users", None),
        ("s3://b/a.png", "/tasks/1/presign/?fileuri=czM6Ly9iL2EucG5n"),
        (f"{HOME}/data/upload/4/a.png", "/data/upload/4/a.png"),
        ("/studio/data/local-files/?d=a%20b.png", "/data/local-files/?d=a%20b.png"),
        ("https://public.example/data/local-files/?d=a.png", "/data/local-files/?d=a.png"),
        ("https://other.example/data/upload/4/a.png", None),
        ("/data/upload/../../api/users", None),
        ("/data/upload/%2e%2e/%2e%2e/api/users", None),
        (f"{HOME}/api/users", None),
    ],
)
def test_the_token_goes_only_to_label_studios_file_routes(source, route):
    assert studio_route(HOME, 1, source) == route


@pytest.mark.parametrize(
    ("address", "logged"),
    [
        ("https://s3.example/a.png?X-Amz-Signature=abc&b=1", "https://s3.example/a.png?..."),
        ("HTTP://user:p@ss@files.example/a.png", "HTTP://files.example/a.png"),
        (f"{HOME}/data/local-files/?d=a.png", f"{HOME}/data/local-files/?d=a.png"),
        ("what?.png", "what?.png"),
    ],
)
def test_signed_addresses_stay_out_of_the_log(capsys, address, logged):
    Lines().emit(logging.makeLogRecord({"msg": f"left out {address}: its server answered 403"}))
    assert capsys.readouterr().err == f"left out {logged}: its server answered 403\n"
