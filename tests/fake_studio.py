"""Label Studio in memory, with a clock that tests move.

tests/live/test_contract.py holds it to the real one.
"""

import itertools
import json
import random
import re
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import requests

from coldstart_ls.client import Studio

URL = "http://127.0.0.1:1"
ROUTES = []


class HttpError(Exception):
    pass


def route(method, pattern):
    def register(handler):
        ROUTES.append((method, re.compile(pattern.replace("#", r"(\d+)") + "/?"), handler))
        return handler

    return register


class Table(dict):
    def __init__(self):
        self.ids = itertools.count(1)

    def __missing__(self, key):
        raise HttpError(404, "Not found.")

    def add(self, **fields):
        record = {"id": next(self.ids), **fields}
        self[record["id"]] = record
        return record

    def where(self, **wanted):
        return [one for one in self.values() if wanted.items() <= one.items()]

    def drop(self, **wanted):
        for one in self.where(**wanted):
            del self[one["id"]]


class FakeLab:
    """Has the face of `lab.Lab`."""

    url, files, release = URL, None, "1.23.2"

    def __init__(self):
        self.seconds = 0.0
        self.servers = {}
        """By address, a function from a path and a body to a status and a reply."""
        self.projects, self.tasks, self.annotations, self.rows = (Table() for _ in range(4))
        self.models, self.webhooks, self.tabs, self.users, self.locks = (Table() for _ in range(5))
        self.postponed, self.storages = [], Table()
        self.founded = "2029-01-01T00:00:00Z"
        self._random = random.Random(0)
        self.studio = self.annotator()
        self.call = self.studio.call

    @property
    def now(self):
        return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=self.seconds)

    def annotator(self):
        user = self.users.add(first_name="", last_name="", active_organization=1)
        user["email"] = f"user{user['id']}@example.com"
        return Studio(URL, str(user["id"]), self.transport)

    def transport(self, method, url, *, auth, params, **more):
        user = int(auth(SimpleNamespace(headers={})).headers["Authorization"].split()[1])
        body = json.loads(json.dumps(more["json"]))
        request = SimpleNamespace(user=user, body=body, query=params or {})
        response = requests.Response()
        self.seconds += 1e-5  # So that no two changes have the same time.
        try:
            response.status_code, reply = (
                200,
                self._dispatch(method, url.removeprefix(URL), request),
            )
        except HttpError as error:
            response.status_code, reply = error.args[0], {"detail": error.args[1]}
        response._content, response._content_consumed = json.dumps(reply).encode(), True
        response.headers["Date"] = format_datetime(self.now, usegmt=True)
        return response

    def _dispatch(self, method, path, request):
        for wanted, pattern, handler in ROUTES:
            if wanted == method and (match := pattern.fullmatch(path)):
                return handler(self, request, *map(int, match.groups()))
        raise NotImplementedError(f"{method} {path}")

    # Calls to the backend.

    def _send(self, url, path, body):
        base = url.removesuffix("/webhook")
        server = self.servers.get(base)
        return server(url.removeprefix(base) + path, body) if server else (503, {})

    def _emit(self, project, action, **payload):
        for hook in self.webhooks.where(project=project, is_active=True):
            self._send(hook["url"], "", {"action": action, "project": {"id": project}, **payload})

    def _setup(self, model):
        body = {"project": f"{model['project']}.1", "extra_params": model.get("extra_params")}
        body["schema"] = self.projects[model["project"]]["label_config"]
        return self._send(model["url"], "/setup", body)

    def _update_state(self, model):
        status, reply = self._setup(model)
        model["state"] = {200: "CO", 503: "DI"}.get(status, "ER")
        model["model_version"] = reply.get("model_version", model["model_version"])
        return status == 200

    def _predict(self, project, tasks, user):
        """The rows that the project's first model has, or now makes, for the tasks."""
        model = next(iter(self.models.where(project=project)), None)
        if not model or not self._update_state(model):
            return []
        version = model["model_version"]
        asked = [task for task in tasks if not self.rows.where(task=task, model_version=version)]
        if not asked:
            return self.rows.where(task=tasks[0], model_version=version)
        body = {"project": f"{project}.1", "tasks": [self._show(self.tasks[t]) for t in asked]}
        replies = self._send(model["url"], "/predict", body)[1].get("results", [])
        found = zip(asked, replies, strict=False)
        return [self._save_row({**reply, "task": task}, user) for task, reply in found if reply]

    # Projects.

    @route("POST", "/api/projects")
    def _create_project(self, request):
        defaults = {
            "created_at": self.now.isoformat(),
            "model_version": "",
            "sampling": "Sequential sampling",
            "show_overlap_first": False,
            "show_collab_predictions": True,
            "maximum_annotations": 1,
            "overlap_cohort_percentage": 100,
            "skip_queue": "REQUEUE_FOR_OTHERS",
        }
        return self.projects.add(**defaults | request.body)

    @route("GET", "/api/projects/#")
    def _project(self, _, project):
        annotations = [one["was_cancelled"] for one in self.annotations.where(project=project)]
        return self.projects[project] | {
            "task_number": len(self.tasks.where(project=project)),
            "total_annotations_number": annotations.count(False),
            "skipped_annotations_number": annotations.count(True),
            "total_predictions_number": len(self.rows.where(project=project)),
        }

    @route("PATCH", "/api/projects/#")
    def _change_project(self, request, project):
        fields, changes = self.projects[project], request.body
        version = changes.get("model_version")
        versions = [row["model_version"] for row in self.rows.where(project=project)]
        versions += [model["title"] for model in self.models.where(project=project)]
        if version and version not in (fields["model_version"], *versions):
            raise HttpError(400, "Model version doesn't exist.")
        overlap = changes.get("maximum_annotations", fields["maximum_annotations"])
        if overlap != fields["maximum_annotations"]:
            tasks = self.tasks.where(project=project)
            for task in [task for task in tasks if min(task["overlap"], overlap) > 1] or tasks:
                task["overlap"] = overlap
                self._recount(task)
        if changes.get("show_collab_predictions") is False:
            fields["model_version"] = ""
        fields.update(changes)
        self._emit(project, "PROJECT_UPDATED")
        return fields

    @route("DELETE", "/api/projects/#")
    def _delete_project(self, _, project):
        del self.projects[project]

    # Tasks.

    def _stamp(self, task, user):
        self.tasks[task].update(updated_at=self.now.isoformat(), updated_by=[{"user_id": user}])

    def _recount(self, task):
        done = self.annotations.where(task=task["id"], was_cancelled=False)
        task["is_labeled"] = len({one["completed_by"] for one in done}) >= task["overlap"]

    def _show(self, task, in_full=True):
        annotations = self.annotations.where(task=task["id"])
        skips = sum(one["was_cancelled"] for one in annotations)
        shown = task | {
            "total_annotations": len(annotations) - skips,
            "cancelled_annotations": skips,
        }
        more = {"annotations": annotations, "predictions": self.rows.where(task=task["id"])}
        return shown | more if in_full else shown

    @route("POST", "/api/projects/#/import")
    def _import_tasks(self, request, project):
        fields = {"project": project, "is_labeled": False, "updated_by": []}
        fields["overlap"] = self.projects[project]["maximum_annotations"]
        fields["updated_at"] = self.now.isoformat()
        ids = [self.tasks.add(data=data, **fields)["id"] for data in request.body]
        self._emit(project, "TASKS_CREATED", tasks=[{"id": task} for task in ids])
        return {"task_ids": ids}

    @route("GET", "/api/tasks")
    def _list_tasks(self, request):
        query, tasks = (
            json.loads(request.query["query"]),
            self.tasks.where(project=request.query["project"]),
        )
        if selected := query.get("selectedItems"):
            tasks = [task for task in tasks if task["id"] in selected["included"]]
        for rule in query.get("filters", {}).get("items", ()):
            match rule["filter"].removeprefix("filter:tasks:"), rule["operator"]:
                case "id", "greater":
                    tasks = [task for task in tasks if task["id"] > rule["value"]]
                case "updated_at", "greater_or_equal":
                    since = datetime.fromisoformat(rule["value"])
                    tasks = [t for t in tasks if datetime.fromisoformat(t["updated_at"]) >= since]
                case unknown:
                    raise NotImplementedError(unknown)
        page, in_full = tasks[: request.query["page_size"]], request.query.get("fields") == "all"
        return {"total": len(tasks), "tasks": [self._show(task, in_full) for task in page]}

    @route("GET", "/api/tasks/#")
    def _open_task(self, request, task):
        project = self.tasks[task]["project"]
        if self.projects[project]["show_collab_predictions"] and not self.rows.where(task=task):
            self._predict(project, [task], request.user)
        return self._show(self.tasks[task])

    @route("PATCH", "/api/tasks/#")
    def _change_task(self, request, task):
        self.tasks[task].update(request.body, updated_at=self.now.isoformat())

    @route("DELETE", "/api/tasks/#")
    def _delete_task(self, _, task):
        project = self.tasks[task]["project"]
        del self.tasks[task]
        for table in (self.annotations, self.rows, self.locks):
            table.drop(task=task)
        self._emit(project, "TASKS_DELETED", tasks=[{"id": task}])

    @route("POST", "/api/tasks/#/drafts")
    def _draft(self, request, task):
        if request.body.get("was_postponed"):
            self.postponed.append((task, request.user))

    # Annotations.

    def _annotate(self, task, user, **fields):
        defaults = {"was_cancelled": False, "ground_truth": False, "parent_prediction": None}
        defaults |= {"lead_time": None, "updated_by": None, "updated_at": self.now.isoformat()}
        own = {"task": task, "project": self.tasks[task]["project"], "completed_by": user}
        annotation = self.annotations.add(**defaults | own | fields)
        self._recount(self.tasks[task])
        self._stamp(task, user)
        return annotation

    @route("POST", "/api/tasks/#/annotations")
    def _submit(self, request, task):
        project = self.projects[self.tasks[task]["project"]]
        if request.body.get("parent_prediction") not in (None, *self.rows):
            raise HttpError(400, "Invalid pk - object does not exist.")
        rows = self.rows.where(task=task, model_version=project["model_version"])
        fields = request.body | {"updated_by": request.user, "prediction": dict(*rows[:1])}
        annotation = self._annotate(task, request.user, **fields)
        self.locks.drop(task=task, user=request.user)
        self._emit(project["id"], "ANNOTATION_CREATED", task={"id": task})
        return annotation

    @route("PATCH", "/api/annotations/#")
    def _edit(self, request, annotation):
        found = self.annotations[annotation]
        found.update(request.body, updated_by=request.user, updated_at=self.now.isoformat())
        self._stamp(found["task"], request.user)
        self._emit(found["project"], "ANNOTATION_UPDATED", task={"id": found["task"]})

    @route("DELETE", "/api/annotations/#")
    def _delete_annotation(self, request, annotation):
        found = self.annotations[annotation]
        del self.annotations[annotation]
        self._recount(self.tasks[found["task"]])
        self._stamp(found["task"], request.user)
        self._emit(found["project"], "ANNOTATIONS_DELETED")

    @route("GET", "/api/projects/#/export")
    def _export(self, _, project):
        tasks = map(self._show, self.tasks.where(project=project))
        return [task for task in tasks if task["annotations"]]

    # Predictions.

    def _save_row(self, fields, user=None, row=None):
        if fields["task"] not in self.tasks:
            raise HttpError(400, f"task ID {fields['task']} not found in project")
        row = row or self.rows.add(neighbors=None, score=None)
        row.update(fields, project=self.tasks[fields["task"]]["project"])
        row["updated_at"] = self.now.isoformat()
        if user:
            self._stamp(row["task"], user)
        return row

    def _drop_row(self, row):
        del self.rows[row]
        for annotation in self.annotations.where(parent_prediction=row):
            annotation["parent_prediction"] = None

    @route("GET", "/api/predictions")
    def _list_rows(self, request):
        return self.rows.where(project=request.query["project"])

    @route("POST", "/api/predictions")
    def _create_row(self, request):
        return self._save_row(request.body, request.user)

    @route("PATCH", "/api/predictions/#")
    def _change_row(self, request, row):
        return self._save_row(request.body, request.user, self.rows[row])

    @route("DELETE", "/api/predictions/#")
    def _delete_row(self, request, row):
        self._stamp(self.rows[row]["task"], request.user)
        self._drop_row(row)

    @route("POST", "/api/projects/#/import/predictions")
    def _import_rows(self, request, _):
        return {"created": len([self._save_row(fields) for fields in request.body])}

    # The Data Manager's actions.

    @route("POST", "/api/dm/actions")
    def _act(self, request):
        project, user = request.query["project"], request.user
        match request.query["id"]:
            case "next_task":
                return self._next_task(self.projects[project], user)
            case "delete_tasks":
                for task in request.body["selectedItems"]["included"]:
                    self._delete_task(request, task)
            case "delete_tasks_predictions":
                for row in self.rows.where(project=project):
                    self._drop_row(row["id"])
            case "retrieve_tasks_predictions":
                self._predict(project, [t["id"] for t in self.tasks.where(project=project)], user)
            case "predictions_to_annotations":
                for row in self.rows.where(project=project, **request.body):
                    if not self.annotations.where(parent_prediction=row["id"]):
                        self._annotate(
                            row["task"], user, result=row["result"], parent_prediction=row["id"]
                        )
                self._emit(project, "ANNOTATIONS_CREATED", task=[])
        return None

    def _next_task(self, project, user):
        for lock in [lock for lock in self.locks.values() if lock["until"] <= self.now]:
            del self.locks[lock["id"]]
        task = self._choose(project, user)
        if not task:
            raise HttpError(404, "There are no tasks.")
        if not self.locks.where(task=task["id"], user=user):
            self.locks.add(task=task["id"], user=user, until=self.now + timedelta(hours=24))
        shown, version = [], project["model_version"]
        if project["show_collab_predictions"]:
            shown = self.rows.where(task=task["id"], model_version=version)
            if self.models.where(project=project["id"], title=version):
                shown = self._predict(project["id"], [task["id"]], user)
        return task | {"predictions": shown}

    def _choose(self, project, user):
        def first_free(tasks, shuffle=False):
            tasks = self._random.sample(tasks, len(tasks)) if shuffle else tasks
            return next((task for task in tasks if not self._is_locked(task, user)), None)

        unfinished = self.tasks.where(project=project["id"], is_labeled=False)
        solved = {one["task"] for one in self.annotations.where(completed_by=user)}
        postponed = [task for task in unfinished if (task["id"], user) in self.postponed]
        tasks = [task for task in unfinished if task["id"] not in solved and task not in postponed]
        found = next((task for task in tasks if self.locks.where(task=task["id"], user=user)), None)
        if not found and project["maximum_annotations"] > 1:
            counts = {task["id"]: len(self.annotations.where(task=task["id"])) for task in tasks}
            most = max([*counts.values(), 1])
            found = first_free([task for task in tasks if counts[task["id"]] == most], shuffle=True)
        if not found and project["sampling"] == "Sequential sampling":
            found = first_free(tasks)
        if not found and project["sampling"] == "Uncertainty sampling":
            ids = {task["id"] for task in tasks}
            rows = [
                r
                for r in self.rows.where(model_version=project["model_version"])
                if r["task"] in ids
            ]
            rows.sort(key=lambda row: (row["score"] is not None, row["score"] or 0))
            ranked = [self.tasks[row["task"]] for row in rows]
            found = first_free(ranked or tasks, shuffle=not ranked)
        return found or first_free(postponed)

    def _is_locked(self, task, user):
        locks = [lock for lock in self.locks.where(task=task["id"]) if lock["user"] != user]
        counted = [
            one
            for one in self.annotations.where(task=task["id"], ground_truth=False)
            if not one["was_cancelled"] or one["completed_by"] == user
        ]
        if len(locks + counted) > task["overlap"]:
            self._recount(task)
        return len(locks + counted) >= task["overlap"]

    # Models, webhooks, tabs and users.

    def _check(self, model):
        status, reply = self._setup(model)
        if status != 200:
            raise HttpError(400, reply.get("error", "health check failed"))

    @route("GET", "/api/ml")
    def _list_models(self, request):
        models = self.models.where(project=request.query["project"])
        for model in models:
            self._update_state(model)
        return models

    @route("POST", "/api/ml")
    def _connect(self, request):
        fields = {"extra_params": None, "model_version": "", "error_message": None} | request.body
        self._check(fields)
        model, project = self.models.add(**fields), self.projects[fields["project"]]
        self.webhooks.add(
            project=project["id"], url=f"{model['url']}/webhook", headers={}, is_active=True
        )
        self._update_state(model)
        project["model_version"] = project["model_version"] or model["title"]
        return model

    @route("GET", "/api/ml/#")
    def _model(self, _, model):
        self._update_state(self.models[model])
        return self.models[model]

    @route("PATCH", "/api/ml/#")
    def _change_model(self, request, model):
        found = self._model(request, model)
        self._check(found | request.body)
        project = self.projects[found["project"]]
        if project["model_version"] == found["title"]:
            project["model_version"] = request.body.get("title", found["title"])
        found.update(request.body)
        return self._model(request, model)

    @route("DELETE", "/api/ml/#")
    def _delete_model(self, request, model):
        found = self.models.pop(self._model(request, model)["id"])
        if (project := self.projects[found["project"]])["model_version"] == found["title"]:
            project["model_version"] = ""

    @route("POST", "/api/ml/#/train")
    def _train(self, _, model):
        found = self.models[model]
        body = {"action": "START_TRAINING", "project": {"id": found["project"]}}
        self._send(found["url"], "/webhook", body)

    @route("GET", "/api/webhooks")
    def _list_webhooks(self, request):
        return self.webhooks.where(project=request.query["project"])

    @route("POST", "/api/webhooks")
    def _create_webhook(self, request):
        return self.webhooks.add(is_active=True, **request.body)

    @route("PATCH", "/api/webhooks/#")
    def _change_webhook(self, request, hook):
        self.webhooks[hook].update(request.body)

    @route("DELETE", "/api/webhooks/#")
    def _delete_webhook(self, _, hook):
        self.webhooks.drop(id=hook)

    @route("GET", "/api/dm/views")
    def _list_tabs(self, request):
        return self.tabs.where(project=request.query["project"])

    @route("POST", "/api/dm/views")
    def _create_tab(self, request):
        return self.tabs.add(**request.body)

    @route("DELETE", "/api/dm/views/#")
    def _delete_tab(self, _, tab):
        self.tabs.drop(id=tab)

    @route("GET", "/api/storages/localfiles")
    def _list_storages(self, request):
        return self.storages.where(project=request.query["project"])

    @route("POST", "/api/storages/localfiles")
    def _create_storage(self, request):
        return self.storages.add(**request.body)

    @route("PATCH", "/api/storages/localfiles/#")
    def _change_storage(self, request, storage):
        self.storages[storage].update(request.body)

    @route("GET", "/api/organizations/#")
    def _organisation(self, *_):
        return {"created_at": self.founded}

    @route("GET", "/api/version")
    def _version(self, _):
        return {"release": self.release}

    @route("GET", "/api/users/#")
    def _user(self, _, user):
        return self.users[user]

    @route("GET", "/api/current-user/whoami")
    def _whoami(self, request):
        return self.users[request.user]
