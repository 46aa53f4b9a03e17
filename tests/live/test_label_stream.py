"""Annotators in a real browser, through Label All Tasks."""

import json
import re
import sys

from playwright.sync_api import expect

from coldstart import Learner, embed
from lab import Project, eventually
from pictures import QUICK

expect.set_options(timeout=30_000)


def log_in(page, lab, login):
    page.goto(f"{lab.url}/user/login/")
    page.fill("#email", login[0])
    page.fill("#password", login[1])
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "/user/login" not in url)
    return page


def served_after(page, action):
    with page.expect_response(lambda response: "id=next_task" in response.url) as waiting:
        action()
    return waiting.value.json() if waiting.value.ok else None


def start_labelling(page, project):
    page.goto(f"{project.lab.url}/projects/{project.id}/data")
    return served_after(page, page.get_by_role("button", name="Label All Tasks").click)


def submit(page, project, task):
    box = page.locator(f"input[name={project.truth[task['id']]}]")
    if any(row["result"] for row in task["predictions"]):
        guess = task["predictions"][0]["result"][0]["value"]["choices"][0]
        expect(page.locator(f"input[name={guess}]")).to_be_checked()
    else:
        expect(page.locator("input[type=radio]:checked")).to_have_count(0)
    box.check()
    return served_after(page, page.get_by_role("button", name="Submit").first.click)


def save_settings(page, project, text):
    """The dialog refills its fields as it opens, which can wipe what was typed too early."""
    for _ in range(4):
        page.goto(f"{project.lab.url}/projects/{project.id}/settings/ml")
        page.get_by_role("button", name="Machine learning model options").click()
        page.get_by_text("Edit", exact=True).click()
        page.wait_for_timeout(1500)
        page.fill("textarea[name=extra_params]", text)
        with page.expect_response(lambda response: response.request.method == "PATCH") as saving:
            page.get_by_text("Validate and Save").click()
        if saving.value.request.post_data_json["extra_params"] == text:
            return
    raise AssertionError("The form never sent the typed settings.")


def test_two_start_at_once_one_walks_away_and_the_project_ends_clean(
    lab, stopped_backend, annotators, new_page
):
    backend = stopped_backend
    # Two minutes are a long time for a test.
    shorten = "facts.HOLD = notes.HOLD = facts.HOLD / 8"
    imports = "from coldstart_ls import cli; from coldstart_ls.planning import facts, notes"
    backend.command = [sys.executable, "-c", f"{imports}; {shorten}; cli.main()", "serve"]
    stayer, leaver = (log_in(new_page(), lab, one.login) for one in annotators[:2])
    project = Project(lab, 30).connect(backend.start(), budget=8, prefill="always")
    backend.wait_for(project, budget=8)
    left, task = start_labelling(leaver, project), start_labelling(stayer, project)
    leaver.close()
    done = []
    while len(done) < 7:
        done.append(task["id"])
        task = submit(stayer, project, task)
    eventually(lambda: "lost its place" in str(backend.status(project)["holds"]))
    assert annotators[1].login[0] in backend.status(project)["holds"][-1]
    task = task or start_labelling(stayer, project)
    done.append(task["id"])
    assert submit(stayer, project, task) is None
    expect(stayer.get_by_text(re.compile("No more tasks", re.IGNORECASE))).to_be_visible()

    backend.wait_for(project, used=8, activity="budget reached")
    rest = project.truth.keys() - done
    assert left["id"] in rest
    assert [len(project.pre_annotations()[task]) for task in rest] == [1] * 22
    exported = lab.call("GET", f"{project.path}/export", exportType="JSON")
    assert {task["id"]: [a["prediction"] for a in task["annotations"]] for task in exported} == {
        task: [{}] for task in done
    }
    for row in project.rows():
        assert row["task"] in rest or row["score"] == row["result"][0]["score"]

    save_settings(stayer, project, '{"budget": -3}')
    expect(stayer.get_by_text("budget must be a whole number").first).to_be_visible()
    save_settings(stayer, project, json.dumps(QUICK | {"budget": 9}))
    assert submit(stayer, project, start_labelling(stayer, project)) is None


def test_a_tab_shows_the_learners_queue_and_no_rank_shows_as_a_confidence(lab, backend, new_page):
    project = Project(lab, 12).connect(backend, budget=5)
    pool = embed(project.folder, **QUICK)
    by_number = sorted(range(12), key=lambda row: int(pool.paths[row].removesuffix(".png")))
    order = [list(project.truth)[row] for row in Learner(pool.features[by_number]).queue(5)]
    eventually(lambda: project.queue() == order)
    page = log_in(new_page(), lab, lab.login)
    page.goto(f"{lab.url}/projects/{project.id}/data")
    page.get_by_text("Cold Start queue").click()
    rows = page.get_by_test_id("table-row-wrapper")
    expect(rows).to_have_text([re.compile(rf"^\s*{task}(?!\d)") for task in order])

    page.goto(f"{lab.url}/projects/{project.id}/data?task={order[0]}")
    score = page.locator('[title^="Prediction score"]')
    expect(score).to_have_count(1)
    expect(score).to_be_hidden()
