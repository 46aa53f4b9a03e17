"""The Label Studio in memory behaves as the real one does, in all that the loop relies on."""

import json
import time
from dataclasses import replace

from coldstart_ls.errors import NotFoundError, RefusedError
from coldstart_ls.reading.label_config import parse_form
from coldstart_ls.reading.mirror import Mirror
from coldstart_ls.reading.project import ModelEntries
from coldstart_ls.reading.project import Project as Fields
from fake_studio import FakeLab
from lab import Project, choices


class Recorder:
    """A backend that notes what Label Studio tells it, and guesses red."""

    password = None

    def __init__(self):
        self.heard = []

    def __call__(self, path, body):
        if path == "/webhook":
            named = body.get("tasks") or body.get("task") or []
            is_read = body["action"] in (
                "ANNOTATION_CREATED",
                "ANNOTATION_UPDATED",
                "TASKS_DELETED",
            )
            tasks = [named] if isinstance(named, dict) else named
            self.heard.append((body["action"], [task["id"] for task in tasks if is_read]))
        elif path == "/setup":
            self.heard.append((json.loads(body["extra_params"])["budget"], []))
        elif path == "/predict":
            rows = [len(task["predictions"]) for task in body["tasks"]]
            self.heard.append((f"predict {rows}", [task["id"] for task in body["tasks"]]))
            guess = {"result": [choices("red")[0] | {"score": 0.5}], "score": 0.5}
            return 200, {"results": [guess | {"model_version": "ColdStart guess"}] * len(rows)}
        return 200, {"model_version": "coldstart-1"}


def play(lab, backend, people, let_time_pass):
    """Yields what can be seen after each step, with ids replaced by positions."""
    ann, bob, cat = people
    project = Project(lab, 12).connect(backend, budget=5)
    tasks, form = list(project.truth), parse_form(project.read()["label_config"])
    users = [one.call("GET", "/api/current-user/whoami")["id"] for one in (lab.studio, *people)]

    def picture():
        fields, mirror = Fields.fetch(lab.studio, project.id), Mirror(lab.studio, project.id)
        mirror.refresh(fields, form)
        heard = [(what, [tasks.index(task) for task in ids]) for what, ids in backend.heard]
        backend.heard.clear()
        return (
            heard,
            replace(fields, id=0, created=None),
            [
                (
                    tasks.index(task.id),
                    (task.overlap, task.is_labeled),
                    [(row.kind, row.version, row.score) for row in task.rows],
                    [
                        (users.index(a.user), a.origin, a.is_skip, bool(a.parent_row))
                        for a in task.annotations
                    ],
                )
                for task in mirror.tasks.values()
            ],
        )

    def attempt(action):
        try:
            action()
        except (NotFoundError, RefusedError) as error:
            return type(error)
        return None

    def rank(at, score):
        body = {"task": tasks[at], "model_version": "Cold Start", "score": score, "result": []}
        return lab.call("POST", "/api/predictions/", body | {"neighbors": ["coldstart-rank"]})["id"]

    def ask(by):
        task = project.next_task(by)
        steps.append(
            task and (tasks.index(task["id"]), [row["score"] for row in task["predictions"]])
        )
        return task

    def change(**fields):
        lab.call("PATCH", project.path, fields)

    def stamps():
        return {task["id"]: task["updated_at"] for task in project.tasks().values()}

    def stamped_by(action):
        before = stamps()
        let_time_pass()
        action()
        return [tasks.index(task) for task, stamp in stamps().items() if stamp != before[task]]

    steps = []
    rows = {at: rank(at, score) for at, score in {7: -4, 3: -3, 9: -2.5, 5: -2, 11: None}.items()}
    lab.call("PATCH", f"/api/tasks/{tasks[11]}/", {"overlap": 0, "is_labeled": False})
    change(sampling="Uncertainty sampling")
    first, second = ask(ann), ask(bob)
    holder = users.index(project.tasks()[second["id"]]["updated_by"][0]["user_id"])
    yield "order and locks", steps, holder, picture()

    lab.call("DELETE", f"/api/predictions/{rows[7]}/")
    ask(ann)
    project.submit(first, ann)
    project.submit(second, bob, was_cancelled=True)
    exported = lab.call("GET", f"{project.path}/export", exportType="JSON")
    copies = sorted(one["annotations"][0]["prediction"].get("score", 0) for one in exported)
    project.postpone(ask(ann), ann)
    for by in (ann, bob, cat, lab.studio):
        ask(by)
    yield "skips, postponing and the stop", steps, copies, picture()

    refusals = [
        attempt(lambda: project.label(tasks[0], parent_prediction=rows[7])),
        attempt(lambda: lab.call("PATCH", f"/api/predictions/{rows[7]}/", {"task": tasks[7]})),
        attempt(lambda: change(model_version="none such")),
    ]
    for _ in range(2):
        ann.call("GET", f"/api/tasks/{tasks[1]}")
    project.change(budget=6, title="Renamed")
    entry = ModelEntries.fetch(lab.studio, project.id).ours
    yield "the Data Manager and settings", refusals, replace(entry, id=0, url=""), picture()

    guess = {
        "task": tasks[2],
        "model_version": "ColdStart guess",
        "score": 0.25,
        "result": choices("red"),
    }
    (annotation,) = project.tasks()[first["id"]]["annotations"]
    traces = [
        stamped_by(lambda: lab.call("POST", f"{project.path}/import/predictions", [guess])),
        stamped_by(lambda: lab.call("PATCH", f"/api/predictions/{rows[5]}/", {"task": tasks[5]})),
        stamped_by(
            lambda: ann.call(
                "PATCH", f"/api/annotations/{annotation['id']}", {"result": choices("blue")}
            )
        ),
        stamped_by(lambda: lab.call("DELETE", f"/api/tasks/{tasks[10]}")),
    ]
    change(sampling=None, model_version="ColdStart guess")
    ask(lab.studio)
    change(sampling="Uncertainty sampling")
    project.submit(ask(lab.studio), lab.studio)
    yield "no sampling, and stored guesses", steps, traces, picture()

    change(sampling=None)
    lab.call("DELETE", f"/api/annotations/{project.tasks()[tasks[2]]['annotations'][0]['id']}")
    traces = [stamped_by(lambda: change(maximum_annotations=2))]
    lab.call("PATCH", f"/api/tasks/{tasks[3]}/", {"overlap": 0, "is_labeled": False})
    for _ in range(2):
        if task := ask(lab.studio):
            project.submit(task, lab.studio)
    yield "two readers", steps, traces, picture()

    data = project.tasks()[tasks[4]]["data"] | {"file": "renamed.png"}
    traces = [stamped_by(lambda: lab.call("PATCH", f"/api/tasks/{tasks[4]}/", {"data": data}))]
    project.act("delete_tasks", selectedItems={"all": False, "included": [tasks[8]]})
    is_one_server = lab.studio.identity() == ann.identity()
    yield "following files", traces, is_one_server, picture()

    project.act("predictions_to_annotations", model_version="ColdStart guess")
    yield "accepting in bulk", picture()
    traces = [stamped_by(lambda: project.act("delete_tasks_predictions"))]
    change(model_version="Renamed")
    lab.call("POST", f"/api/ml/{project.model}/train")
    lab.call("DELETE", f"/api/ml/{project.model}")
    yield "deleting rows and the model", traces, picture()


def test_both_tell_the_same_story(lab, annotators, web_server):
    fake, fake_backend, real_backend = FakeLab(), Recorder(), Recorder()
    fake_backend.url = "http://backend"
    fake.servers[fake_backend.url] = fake_backend

    def tick():
        fake.seconds += 1

    def answer(request):
        body = request.rfile.read(int(request.headers.get("Content-Length", 0)))
        return 200, {}, json.dumps(real_backend(request.path, json.loads(body or "{}"))[1]).encode()

    with web_server(answer) as real_backend.url:
        told = play(fake, fake_backend, [fake.annotator() for _ in range(3)], tick)
        seen = play(lab, real_backend, annotators, lambda: time.sleep(0.01))
        for in_memory, real in zip(told, seen, strict=True):
            assert in_memory == real
