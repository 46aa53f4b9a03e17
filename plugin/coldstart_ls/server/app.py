"""The HTTP face of the service."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Blueprint, Flask, Response, jsonify, request
from pydantic import BaseModel, Field, ValidationError
from waitress.server import create_server

from coldstart.errors import ColdStartError
from coldstart_ls.access import check_host, check_studio
from coldstart_ls.client import Json
from coldstart_ls.context import Context
from coldstart_ls.dashboard.routes import dashboard_routes
from coldstart_ls.errors import StartError
from coldstart_ls.loop.service import Service
from coldstart_ls.planning.notes import Serve

MAX_REQUEST_BYTES = 64 * 2**20
THREADS = 32
"""Each annotator who is submitting may keep one waiting for a moment."""


class HasId(BaseModel):
    id: int


class SetupCall(BaseModel):
    project: str | int
    config: str = Field(alias="schema")
    extra_params: Any = None


class AskedTask(HasId):
    predictions: list[HasId] = []
    annotations: list[HasId] = []


class PredictCall(BaseModel):
    """Only ids are read. An image's address always comes from Label Studio's own record."""

    project: str | int
    tasks: list[AskedTask]

    @property
    def asked(self) -> list[Serve]:
        return [
            Serve(
                task.id,
                max((row.id for row in task.predictions), default=0),
                bool(task.annotations),
            )
            for task in self.tasks
        ]


class Event(BaseModel):
    action: str = ""
    project: HasId | None = None
    task: HasId | list[HasId] = []
    tasks: list[HasId] = []

    @property
    def task_ids(self) -> list[int]:
        named = self.task if isinstance(self.task, list) else [self.task]
        return [task.id for task in (*named, *self.tasks)]


def create_app(service: Service) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.register_blueprint(studio_routes(service))
    app.register_blueprint(dashboard_routes(service))

    @app.errorhandler(ColdStartError)
    def refuse(error: ColdStartError) -> Response:
        # Label Studio's dialog shows the reason phrase, as HTML, and never the body.
        reason = re.sub(r"[^ -~]|[<>&]", "?", str(error))[:400]
        response = jsonify(error=str(error))
        response.status = f"400 {reason}"
        return response

    @app.errorhandler(ValidationError)
    def malformed(error: ValidationError) -> tuple[Json, int]:
        problem = error.errors()[0]
        return {"error": f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"}, 400

    return app


def studio_routes(service: Service) -> Blueprint:
    routes = Blueprint("studio", __name__)
    routes.before_request(lambda: check_studio(service.context))

    @routes.route("/health")
    def health() -> Json:
        return {"status": "UP", "backend": "coldstart"}

    @routes.route("/setup", methods=["POST"])
    def setup() -> Json:
        call = SetupCall.model_validate(request.get_json())
        return {"model_version": service.setup(call.project, call.config, call.extra_params)}

    @routes.route("/predict", methods=["POST"])
    def predict() -> Json:
        call = PredictCall.model_validate(request.get_json())
        return {"results": service.predict(call.project, call.asked)}

    @routes.route("/webhook", methods=["POST"])
    def webhook() -> Json:
        event = Event.model_validate(request.get_json())
        if event.project:
            service.notify(event.project.id, event.action, event.task_ids)
        return {"status": "ok"}

    return routes


@contextmanager
def serving(context: Context, host: str, port: int) -> Iterator[Service]:
    """Run the backend in background threads."""
    check_host(context, host)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    service = Service(context)
    try:
        try:
            server = create_server(
                create_app(service),
                host=host,
                port=port,
                threads=THREADS,
                max_request_body_size=MAX_REQUEST_BYTES,
                ident="coldstart",
            )
        except (OSError, ValueError) as error:
            raise StartError(
                f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host."
            ) from None
        threading.Thread(target=server.run, daemon=True).start()
        service.resume()
        yield service
    finally:
        service.close()
