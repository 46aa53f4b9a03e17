"""`ColdStartModel`, for teams who deploy with label-studio-ml. Works with its 1.x and 2.x."""

import functools
import os
from pathlib import Path
from typing import Any

from flask import Flask, Response
from label_studio_ml import api, model

from coldstart_ls.access import check_studio
from coldstart_ls.client import Json
from coldstart_ls.environment import DATA_DIR, context_from_environment
from coldstart_ls.loop.service import Service
from coldstart_ls.server.app import MAX_REQUEST_BYTES, PredictCall, create_app


@functools.cache
def service() -> Service:
    """One for the process, whereas the SDK makes a model object for each request."""
    models_dir = os.getenv("COLDSTART_MODELS_DIR")
    data_dir = Path(os.getenv("COLDSTART_DATA_DIR", DATA_DIR))
    started = Service(context_from_environment(data_dir, Path(models_dir) if models_dir else None))
    started.resume()
    return started


class ColdStartModel(model.LabelStudioMLBase):  # type: ignore[misc]
    def predict(self, tasks: list[Json], **_: Any) -> list[Json | list[Json]]:
        if not tasks:
            return []
        call = PredictCall.model_validate({"project": tasks[0]["project"], "tasks": tasks})
        return service().predict(call.project, call.asked)


@functools.cache
def _own_app() -> Flask:
    return create_app(service())


def _route(environ: Any, start_response: Any) -> Any:
    """Leave predictions to the SDK, and answer the rest ourselves.

    Its 1.x drops the settings, cannot be given a version, and forks for each event.
    Neither release passes on deletions.
    """
    app = _sdk_app if environ["PATH_INFO"] in ("/predict", "/metrics") else _own_app()
    return app(environ, start_response)


def _before_predicting() -> Response | None:
    manager = getattr(model, "LabelStudioMLManager", None)
    if manager and not manager._current_model:  # 1.x makes its one model in its own /setup.
        manager._current_model = model.ModelWrapper(manager.model_class(), "coldstart")
    return check_studio(service().context)


# At import, so that the class works under any _wsgi.py. The SDK has one app for the process.
_sdk_app = api._server.wsgi_app
api._server.wsgi_app = _route
api._server.before_request(_before_predicting)
api._server.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
