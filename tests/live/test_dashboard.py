"""The dashboard in a real browser, and taking the result away."""

import csv
import io
import re
import shutil

import numpy as np
import onnxruntime
import pytest
import requests
from playwright.sync_api import expect

from coldstart.images.decode import square
from coldstart_ls.launcher.config import config_for
from lab import Project, eventually
from pictures import picture

expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=document.title='run'>"
NAMES = {"red": "=SUM(1,2)", "green": MARKUP, "blue": "blue"}


@pytest.fixture
def open_dashboard(backend, new_page):
    errors = []

    def open_page(project):
        page = new_page(
            http_credentials=dict(zip(("username", "password"), backend.login, strict=True))
        )
        page.on("pageerror", lambda error: errors.append(error))
        backend.wait_for(project, title=project.read()["title"])
        page.goto(backend.url)
        page.get_by_role("link", name=project.read()["title"]).click()
        return page

    yield open_page
    assert not errors


def test_an_empty_project_and_then_one_that_is_embedding(lab, backend, open_dashboard):
    project = Project(lab, 0).connect(backend, pretrain="simclr", pretrain_steps=5000)
    assert requests.get(f"{backend.url}/projects/{project.id}").status_code == 401
    page = open_dashboard(project)
    expect(page.locator("#activity")).to_have_text("waiting for images")
    for panel in ("map", "enough", "classes"):
        expect(page.locator(f"#{panel}-empty")).to_be_visible()
    expect(page.get_by_role("link", name="Classifier")).to_be_hidden()

    project.add_pictures(70)
    expect(page.locator("#job-note")).to_contain_text("left", timeout=90_000)
    expect(page.locator("#training-note")).to_contain_text("spread", timeout=90_000)
    expect(page.locator("#images")).to_have_text("70 of 70 embedded")
    expect(page.locator("#classes tbody tr")).to_contain_text(["not seen yet"] * 3)
    expect(page.locator("#map-plot canvas").first).to_be_visible()
    backend.kill()
    expect(page.locator("#problems")).to_contain_text("does not answer")


def test_every_panel_and_the_export(lab, backend, open_dashboard, annotators, command, tmp_path):
    project = Project(lab, 90, config_for([*NAMES.values(), "unseen"]), title=f"<b>{MARKUP}"[:50])
    tasks = list(project.truth)
    picture(80).rotate(45).save(project.folder / "80.png")
    shutil.copy(project.folder / "80.png", project.folder / "copy.png")
    (copy,) = project.add_tasks([project.address("copy.png")], file=f"={MARKUP}")
    project.add_tasks([project.address("missing.png")], file=MARKUP)
    for task in tasks[1:30]:
        project.label(task, NAMES[project.truth[task]])
    project.label(tasks[0], "blue")  # A slip.
    project.connect(backend, budget=60)
    page = open_dashboard(project)

    expect(page.locator("#budget")).to_have_text("30 of 60 labels")
    expect(page.locator("#left-out tbody tr")).to_contain_text([MARKUP], timeout=90_000)
    expect(page.locator("#classes tbody")).to_contain_text(MARKUP)
    expect(page.locator("#new-class")).to_contain_text("1 of 4 classes not seen")
    expect(page.locator("#accuracy")).to_have_text(re.compile(r"([7-9]\d|100)%"))
    expect(page.locator("#advice")).not_to_be_empty()
    link = f"{lab.url}/projects/{project.id}/data?task="
    expect(page.locator("#looks a").first).to_have_attribute("href", f"{link}{tasks[0]}")
    group = page.locator(".group", has=page.locator(f'a[href="{link}{copy}"]'))
    expect(group.locator(f'a[href="{link}{tasks[80]}"]')).to_be_visible()

    x, y = page.evaluate(
        """() => { const plot = document.querySelector("#map-plot");
        const box = plot.getBoundingClientRect();
        const { xaxis, yaxis } = plot._fullLayout, { x, y } = plot.data[0];
        return [box.x + xaxis._offset + xaxis.l2p(x[0]),
                box.y + yaxis._offset + yaxis.l2p(y[0])] }"""
    )
    page.mouse.move(x, y, steps=5)
    expect(page.locator("#hover img")).to_have_js_property("naturalWidth", 48)
    with page.context.expect_event("request", lambda request: request.url.startswith(link)):
        page.mouse.click(x, y)

    page.fill("#find-task", str(tasks[1]))
    page.get_by_role("button", name="Find").click()
    expect(page.locator("#similar-cards input")).to_have_count(12)
    similar = [
        int(box.get_attribute("value")) for box in page.locator("#similar-cards input").all()
    ]
    assert sum(project.truth[task] == "green" for task in similar) >= 10
    page.click("#promote")
    eventually(lambda: project.queue()[:12] == similar)

    page.click("#audit")
    expect(page.locator("#audit-note")).to_contain_text("30 audit images")
    session = annotators[0]
    for _ in range(10):
        task = eventually(lambda: len(project.queue()) > 30 and project.next_task(session))
        assert not any(row["result"] for row in task["predictions"])
        project.label(task["id"], NAMES[project.truth.get(task["id"], "blue")], session)
    expect(page.locator("#audit-note")).to_contain_text("Audit of")
    expect(page.locator("#budget")).to_have_text("30 of 60 labels")
    assert page.title().endswith("Cold Start")

    with page.expect_download(timeout=90_000) as download:
        page.get_by_role("link", name="Classifier").click()
    download.value.save_as(bundle := tmp_path / "bundle.safetensors")
    command("export", project.id, "--out", tmp_path, "--onnx", env=backend.env)
    text = (tmp_path / f"project-{project.id}-labels.csv").read_text()
    assert text == backend.get(project, "labels.csv").text
    table = list(csv.DictReader(io.StringIO(text)))
    assert not any(cell.startswith("=") for row in table for cell in row.values())
    assert [row["source"] for row in table].count("person") == 40

    live = {f"{tasks.index(int(r['task']))}.png": r for r in table[:90] if r["source"] == "model"}
    offline = {
        r["path"]: r
        for r in csv.DictReader(io.StringIO(command("predict", bundle, project.folder).stdout))
    }
    onnx = onnxruntime.InferenceSession(tmp_path / f"project-{project.id}.onnx")
    for name, row in live.items():
        assert offline[name]["label"] == row["label"]
        assert float(offline[name]["confidence"]) == pytest.approx(
            float(row["confidence"]), abs=1e-3
        )
        pixels = square((project.folder / name).read_bytes(), 48).transpose(2, 0, 1)[
            None
        ] / np.float32(255)
        assert onnx.run(None, {"images": pixels})[0].max() == pytest.approx(
            float(row["confidence"]), abs=1e-3
        )
    assert len(live) >= 49
