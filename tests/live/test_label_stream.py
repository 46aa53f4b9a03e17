"""Annotators in a real browser, through Label All Tasks."""

import json
import re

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
    if task["predictions"]:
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


def test_two_annotators_follow_the_queue_to_the_budget_and_on(lab, backend, annotators, new_page):
    project = Project(lab, 30).connect(backend, budget=8, prefill="always")
    order = project.wait_for_queue(8)
    pool = embed(project.folder, **QUICK)
    by_number = sorted(range(30), key=lambda row: int(pool.paths[row].removesuffix(".png")))
    assert order == [list(project.truth)[row] for row in Learner(pool.features[by_number]).queue(8)]

    pages = [log_in(new_page(), lab, login) for login in (lab.login, annotators[0][0])]
    held = [start_labelling(page, project) for page in pages]
    assert [task["id"] for task in held] == order[:2]
    done, prefilled = [], 0
    while any(held):
        turn = next(at for at in (len(done) % 2, 1 - len(done) % 2) if held[at])
        task, before = held[turn], project.queue()
        prefilled += bool(task["predictions"])
        done.append(task["id"])
        held[turn] = submit(pages[turn], project, task)
        if held[turn]:
            assert held[turn]["id"] in {*before, *project.queue()} - set(done)
        backend.wait_for(project, used=len(done))
    assert len(done) == len(set(done)) == project.read()["total_annotations_number"] == 8
    assert prefilled
    for page in pages:
        expect(page.get_by_text(re.compile("No more tasks", re.IGNORECASE))).to_be_visible()

    save_settings(pages[0], project, '{"budget": -3}')
    expect(pages[0].get_by_text("budget must be a whole number").first).to_be_visible()
    save_settings(pages[0], project, json.dumps(QUICK | {"budget": 9}))

    (last,) = project.wait_for_queue(1)
    task = start_labelling(pages[1], project)
    assert task["id"] == last
    assert submit(pages[1], project, task) is None


def test_a_tab_shows_the_queue(lab, backend, new_page):
    project = Project(lab, 12).connect(backend, budget=5)
    order = project.wait_for_queue(5)
    eventually(lambda: len(lab.call("GET", "/api/dm/views/", project=project.id)) == 2)
    page = log_in(new_page(), lab, lab.login)
    page.goto(f"{lab.url}/projects/{project.id}/data")
    page.get_by_text("Cold Start queue").click()
    rows = page.get_by_test_id("table-row-wrapper")
    expect(rows).to_have_text([re.compile(rf"^\s*{task}(?!\d)") for task in order])
