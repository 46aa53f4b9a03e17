"""The real service and loop on a `FakeLab`: no threads, no encoder, and no real time."""

import re
from types import SimpleNamespace

import numpy as np

from coldstart.features.store import FeatureStore
from coldstart_ls import client
from coldstart_ls.client import Studio
from coldstart_ls.context import Context
from coldstart_ls.credentials import dashboard_password
from coldstart_ls.job import supply
from coldstart_ls.job.reporter import Reporter
from coldstart_ls.job.work import fulfil
from coldstart_ls.loop.service import Service
from coldstart_ls.loop.worker import Worker
from coldstart_ls.server.app import create_app
from coldstart_ls.store import ProjectStore
from lab import Dashboard

CENTRES = np.random.default_rng(0).normal(size=(3, 12))


class Killed(BaseException):
    """The process ends here, with no chance to tidy up."""


def features_of(number):
    """In one cluster for each class of `pictures.class_of`."""
    noise = np.random.default_rng(number).normal(size=12)
    return (CENTRES[number % 3] + 0.3 * noise).astype(np.float32)


class FakeBackend(Dashboard):
    """Has the face of `lab.Backend`. The loop runs only in `wait`, or while it is waited for."""

    url, password = "http://127.0.0.1:2", None

    def __init__(self, lab, data_dir, monkeypatch):
        self.lab, self.data_dir = lab, data_dir
        self.context = Context(Studio(lab.url, lab.studio.token, self._transport), data_dir)
        self.calls = []
        self.before_call = lambda method, path: None
        self.can_embed = True
        self.service = None
        self._workers, self._jobs, self._is_stepping = {}, [], False
        monkeypatch.setattr(client, "RETRY_PAUSES", ())
        monkeypatch.setattr(supply, "JobRunner", self._new_job)

    def start(self):
        backend = self

        class InlineWorker(Worker):
            def now(self):
                return backend.lab.seconds

            def start(self):
                backend._workers[self] = self.now()

            def join(self):
                self.close()

            def tell(self, news, wait=0):
                super().tell(news)
                backend._workers[self] = self.now()
                if wait and self.view.is_ready and not (self.view.failure or backend._is_stepping):
                    backend._step(self)

        self.service = Service(self.context, InlineWorker)
        self._client = create_app(self.service).test_client()
        self.lab.servers[self.url] = self._answer
        self.service.resume()
        return self

    def kill(self):
        if self.service:
            self.lab.servers.pop(self.url, None)
            self.service.close()
        self.service, self._workers, self._jobs = None, {}, []

    def wait(self, seconds=0):
        """Let that much time pass, and then the loop finish what it is doing."""
        return self.run_for(seconds + 3)

    def run_for(self, seconds):
        end = self.lab.seconds + seconds
        try:
            while self._workers and min(self._workers.values()) <= end:
                worker = min(self._workers, key=self._workers.get)
                self.lab.seconds = max(self.lab.seconds, self._workers[worker])
                self._step(worker)
        except Killed:
            self.kill()
        self.lab.seconds = end
        return self

    def get(self, project, path):
        auth = ("anyone", dashboard_password(self.context))
        reply = self._client.get(f"/projects/{project.id}/{path}", auth=auth)
        return SimpleNamespace(ok=reply.status_code == 200, text=reply.text, json=reply.get_json)

    def post(self, project, path, **body):
        auth = ("anyone", dashboard_password(self.context))
        assert self._client.post(f"/projects/{project.id}/{path}", json=body, auth=auth).json

    def _step(self, worker):
        self._embed()
        self._is_stepping, self._workers[worker] = True, float("inf")
        try:
            wake_at = self.lab.seconds + worker.step() + 1e-6
        finally:
            self._is_stepping = False
        self._workers[worker] = min(self._workers[worker], wake_at)
        assert "Unexpected" not in worker.view.failure
        if not worker.is_running:
            worker.close()
            del self._workers[worker]

    def _answer(self, path, body):
        try:
            reply = self._client.post(path, json=body)
        except Killed:
            self.kill()
            return 503, {}
        assert reply.status_code != 500
        return reply.status_code, reply.json

    def _transport(self, method, url, **more):
        path = url.removeprefix(self.lab.url)
        self.calls.append((method, path, more["params"]))
        self.before_call(method, path)
        return self.lab.transport(method, url, **more)

    def _new_job(self):
        job = SimpleNamespace(crash="", is_running=False, order=None, prepare=lambda: None)

        def ensure(recipe, keys, is_due, make_order):
            job.is_running, job.order = is_due, is_due and make_order()

        job.ensure, job.stop = ensure, lambda: ensure(None, (), False, None)
        self._jobs.append(job)
        return job

    def _embed(self):
        for job in self._jobs:
            if job.is_running and self.can_embed:
                _embed(job.order)
                job.is_running = False


def _embed(order):
    """Made-up features, and the real job for the rest of its work."""
    store = ProjectStore(order.root)
    features = FeatureStore(store.features, order.options).refresh()
    features.use(features.latest or features.draft().model_copy(update={"shared_rows": "made-up"}))
    table = features.refresh().table(features.current)
    numbers = {
        one.key: int(re.search(r"(\d+)\.\w+$", one.name)[1])
        for one in order.sources
        if one.key not in table.keys
    }
    table.add({key: features_of(number) for key, number in numbers.items()})
    fulfil(order, store, Reporter(store.report_file, set()))
