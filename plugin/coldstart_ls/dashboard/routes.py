"""The dashboard's pages, data and actions."""

import importlib.util
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, render_template, request, send_file
from pydantic import BaseModel, Field

from coldstart_ls.access import check_password
from coldstart_ls.admin.export import labels_csv
from coldstart_ls.client import Json
from coldstart_ls.credentials import dashboard_password
from coldstart_ls.dashboard import panels
from coldstart_ls.dashboard.downloads import classifier_file
from coldstart_ls.loop.service import Service
from coldstart_ls.loop.status import status_of
from coldstart_ls.loop.view import ProjectView
from coldstart_ls.planning.notes import Request

LEFT_OUT_SHOWN = 200
HEADERS = {
    # Plotly sets inline styles and compiles its WebGL programs with eval.
    "Content-Security-Policy": "default-src 'self'; script-src 'self' 'unsafe-eval'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Promotion(BaseModel):
    tasks: list[int] = Field(max_length=100)


class Audit(BaseModel):
    size: int = Field(ge=0, le=1000)


def dashboard_routes(service: Service) -> Blueprint:
    routes = Blueprint("dashboard", __name__, static_folder="static", template_folder="templates")
    context = service.context
    password = dashboard_password(context)
    routes.before_request(lambda: check_password(password))
    analyses = panels.Analyses()

    def view_of(project: int) -> ProjectView:
        return service.views.get(project) or abort(404, "The project is not connected.")

    def ready(project: int) -> ProjectView:
        view = view_of(project)
        return view if view.is_ready else abort(503, "The project is still being read.")

    @routes.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.cache_control.public, response.cache_control.private = False, True
        return response

    @routes.route("/")
    def index() -> str:
        projects = [status_of(view) for _, view in sorted(service.views.items())]
        return render_template("index.html", projects=projects, root=".")

    @routes.route("/plotly.js")
    def plotly() -> Response:
        package = importlib.util.find_spec("plotly") or abort(404)
        return send_file(str(Path(package.origin or "").parent / "package_data/plotly.min.js"))

    @routes.route("/projects/<int:project>")
    def page(project: int) -> str:
        studio = f"{context.public_url or context.studio.url}/projects/{project}/data"
        status = status_of(view_of(project))
        return render_template("project.html", status=status, studio=studio, root="..")

    @routes.route("/projects/<int:project>/status")
    def status(project: int) -> Json:
        view = view_of(project)
        found = asdict(status_of(view))
        found["left_out_count"] = len(found["left_out"])
        found["left_out"] = found["left_out"][:LEFT_OUT_SHOWN]
        return found | (panels.versions(view) if view.is_ready else {})

    @routes.route("/projects/<int:project>/analysis")
    def analysis(project: int) -> Json:
        return analyses.analysis(ready(project))

    @routes.route("/projects/<int:project>/map")
    def plane(project: int) -> Json:
        return analyses.map(ready(project))

    @routes.route("/projects/<int:project>/tasks/<int:task>/similar")
    def similar(project: int, task: int) -> Json:
        return panels.similar(ready(project), task) or abort(404, "That task is not embedded.")

    @routes.route("/projects/<int:project>/tasks/<int:task>/thumbnail")
    def thumbnail(project: int, task: int) -> Response:
        view = ready(project)
        file = (
            view.store.thumbnail(view.tasks[task].key)
            if view.store and task in view.tasks
            else None
        )
        return send_file(str((file or abort(404)).resolve()))

    # Both actions need a JSON body, which another site's form cannot send.
    @routes.route("/projects/<int:project>/promote", methods=["POST"])
    def promote(project: int) -> Json:
        tasks = Promotion.model_validate(request.get_json()).tasks
        return ask(project, Request(promote=tasks))

    @routes.route("/projects/<int:project>/audit", methods=["POST"])
    def audit(project: int) -> Json:
        return ask(project, Request(audit=Audit.model_validate(request.get_json()).size))

    def ask(project: int, wish: Request) -> dict[str, Any]:
        service.ask(ready(project).id, wish)
        return {"status": "ok"}

    @routes.route("/projects/<int:project>/labels.csv")
    def labels(project: int) -> Response:
        text = labels_csv(ready(project))
        return _attachment(text.encode(), f"project-{project}-labels.csv", "text/csv")

    @routes.route("/projects/<int:project>/classifier.<any(safetensors, onnx):kind>")
    def classifier(project: int, kind: str) -> Response:
        file = classifier_file(context, view_of(project).id, kind)
        return _attachment(file, f"project-{project}.{kind}", "application/octet-stream")

    return routes


def _attachment(body: bytes, name: str, kind: str) -> Response:
    return Response(body, 200, {"Content-Disposition": f"attachment; filename={name}"}, kind)
