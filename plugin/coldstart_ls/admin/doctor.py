"""Testing each link between Label Studio, the backend and the images."""

import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from coldstart.errors import ColdStartError
from coldstart.files import private_folder
from coldstart.images.decode import decode
from coldstart_ls.admin.connection import PRIVATE_REMEDY, read_project
from coldstart_ls.client import Json
from coldstart_ls.context import HOOK_HEADER, Context
from coldstart_ls.errors import RefusedError, StartError, StudioDownError, TokenError, describe
from coldstart_ls.job.downloads import download
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.project import (
    NEWEST_RELEASE,
    OLDEST_RELEASE,
    RELEASE_REMEDY,
    ModelEntries,
    Project,
)
from coldstart_ls.settings import ProjectSettings, parse_settings

LEAST_FREE_BYTES = 2**30


@dataclass(frozen=True)
class Finding:
    link: str
    is_sound: bool
    detail: str


def examine(context: Context, project_id: int | None, url: str) -> Iterator[Finding]:
    """Check the set-up, and one project if it is given, or else every connected one."""
    yield _check("disk", partial(_disk, context))
    try:
        user = context.studio.call("GET", "/api/current-user/whoami")["email"]
    except TokenError as error:
        yield Finding("address", True, context.studio.url)
        yield Finding("token", False, str(error))
        return
    except ColdStartError as error:
        yield Finding("address", False, f"{error} LABEL_STUDIO_URL is {context.studio.url}.")
        return
    yield Finding("address", True, context.studio.url)
    yield Finding("token", True, f"belongs to {user}")
    yield _check("release", partial(_release, context))

    listed = [read_project(context, project_id)] if project_id else _all_projects(context)
    models = [(one, ModelEntries.fetch(context.studio, one.id)) for one in listed]
    connected = [(one, entries) for one, entries in models if entries.ours or project_id]
    if not connected:
        yield Finding("project", False, "None is connected. Run `coldstart connect ID`.")
        yield _check("encoder", partial(_encoder, ProjectSettings()))
    for one, entries in connected:
        for finding in _project(context, one, entries, entries.ours.url if entries.ours else url):
            yield Finding(f"project {one.id} {finding.link}", finding.is_sound, finding.detail)


def _project(
    context: Context, project: Project, entries: ModelEntries, url: str
) -> Iterator[Finding]:
    model = entries.ours

    def settings() -> ProjectSettings:
        return parse_settings(model and model.typed_settings, context.models_dir)

    yield _check("model address", partial(_model_switch, context, project, url))
    yield _check("webhook address", partial(_webhook_switch, context, project, url))
    yield _check("model", partial(_model, project, entries))
    if model:
        yield _check("webhook", partial(_webhook, context, project, url))
    yield _check("questions", partial(_questions, project))
    yield _check("image", partial(_image, context, project))
    yield _check("encoder", lambda: _encoder(settings()))


def _check(link: str, test: Callable[[], str]) -> Finding:
    try:
        return Finding(link, True, test())
    except (ColdStartError, OSError) as error:
        return Finding(link, False, describe(error))


def _all_projects(context: Context) -> Iterator[Project]:
    page = 1
    while True:
        reply = context.studio.call("GET", "/api/projects", page=page, page_size=100)
        yield from map(Project.read, reply["results"])
        if not reply["next"]:
            return
        page += 1


def _release(context: Context) -> str:
    release = str(context.studio.call("GET", "/api/version/")["release"])
    if not OLDEST_RELEASE <= tuple(map(int, re.findall(r"\d+", release)[:2])) <= NEWEST_RELEASE:
        raise StartError(f"Label Studio {release} is not supported. {RELEASE_REMEDY}")
    return f"Label Studio {release}"


def _disk(context: Context) -> str:
    free = shutil.disk_usage(private_folder(context.data_dir)).free
    if free < LEAST_FREE_BYTES:
        raise StartError(
            f"Under 1 GB is free in {context.data_dir}. Free some, or move --data-dir."
        )
    return f"{free / 2**30:.0f} GB free in {context.data_dir}"


def _refusal(context: Context, path: str, body: Json) -> str:
    """Why Label Studio rejects `body`, which has an invalid field so that nothing is created."""
    try:
        context.studio.call("POST", path, body)
    except RefusedError as error:
        if "reserved network address" in str(error):
            raise StartError(PRIVATE_REMEDY) from None
        return str(error)
    raise StudioDownError(f"Label Studio accepted an invalid request to {path}.")


def _model_switch(context: Context, project: Project, url: str) -> str:
    _refusal(context, "/api/ml/", {"project": project.id, "url": url, "timeout": "invalid"})
    return f"{url} is allowed"


def _webhook_switch(context: Context, project: Project, url: str) -> str:
    body = {"project": project.id, "url": f"{url}/webhook", "is_active": "invalid"}
    if "valid URL" in _refusal(context, "/api/webhooks/", body):
        raise StartError(
            f"Label Studio makes no webhook for '{urlsplit(url).hostname}'. "
            "Use a host name with a dot in it, or an IP address."
        )
    return f"{url} is allowed"


def _model(project: Project, entries: ModelEntries) -> str:
    if entries.others:
        raise StartError(entries.rivalry)
    if not (model := entries.ours):
        raise StartError(f"Not connected. Run `coldstart connect {project.id}`.")
    if model.state == "DI":
        raise StartError(
            f"Label Studio gets no answer from {model.url}. Run `coldstart serve`, and check "
            "the address and password under Settings > Model."
        )
    if model.state == "ER":
        raise StartError(f"The backend refuses the project: {model.error}")
    return f"connected, version {model.version}"


def _webhook(context: Context, project: Project, url: str) -> str:
    for hook in context.studio.call("GET", "/api/webhooks/", project=project.id):
        signed = hook["headers"].get(HOOK_HEADER) == context.hook_secret or not context.password
        if hook["url"] == f"{url.rstrip('/')}/webhook" and hook["is_active"] and signed:
            return "active"
    raise StartError(
        "No working webhook, so labels are noticed late. Switch it on under Settings > Webhooks, "
        "or restart the backend, which makes it again."
    )


def _questions(project: Project) -> str:
    form = parse_form(project.label_config)
    if form.passed_over:
        raise StartError(" ".join(form.passed_over))
    return ", ".join(question.name for question in form.questions)


def _image(context: Context, project: Project) -> str:
    form = parse_form(project.label_config)
    if not project.totals.tasks:
        raise StartError("The project has no tasks. Import some images.")
    query = {"project": project.id, "page_size": 1, "resolve_uri": "false"}
    task = context.studio.call("GET", "/api/tasks", **query)["tasks"][0]
    source, why_not = form.image_of(task["data"])
    if not source:
        raise StartError(f"Task {task['id']} is left out: {why_not}.")
    image = decode(download(context.studio, task["id"], source))
    return f"task {task['id']} is {image.width} x {image.height}"


def _encoder(settings: ProjectSettings) -> str:
    from coldstart.encoders.checkpoint import load_encoder
    from coldstart.encoders.devices import preferred_device, try_out

    device = preferred_device(settings.device)
    try_out(device, load_encoder(settings))
    return f"{settings.encoder} loads, and runs on {device}"
