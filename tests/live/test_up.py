"""`coldstart up`, as `./run.sh` runs it."""

import csv
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
import requests
import tifffile

from coldstart_ls.client import Studio
from coldstart_ls.credentials import Secrets
from lab import choices, eventually, free_port
from pictures import QUICK_OPTIONS, picture, write_pictures


@contextmanager
def up(tmp_path, ports, *arguments, end=signal.SIGINT):
    log = tmp_path / "up.log"
    line = [sys.executable, "-m", "coldstart_ls", "up", *map(str, arguments)]
    line += [f"--studio-port={ports[0]}", f"--port={ports[1]}", f"--data-dir={tmp_path}/data"]
    with log.open("w") as output:
        process = subprocess.Popen(line, stdout=output, stderr=output, start_new_session=True)
    try:
        eventually(lambda: "Ctrl-C" in log.read_text() or process.poll() is not None, 200)
        assert process.poll() is None, log.read_text()
        secrets = Secrets.of(tmp_path / "data")
        yield Studio(secrets.studio_url, secrets.studio_token), log
    finally:
        (os.killpg if end == signal.SIGINT else os.kill)(process.pid, end)
        code = process.wait(30)
    assert code == (0 if end == signal.SIGINT else -end), log.read_text()
    assert "Traceback" not in log.read_text()
    assert secrets.studio_token not in log.read_text()
    eventually(lambda: all(map(is_free, ports)), 2)


def is_free(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port))


def test_a_folder_becomes_a_project_and_a_second_run_resumes_it(lab, command, tmp_path):
    # A migrated database and its login save a minute.
    (tmp_path / "data/label-studio").mkdir(parents=True)
    for name in ("secrets.json", "label-studio/label_studio.sqlite3"):
        shutil.copy(lab.home / name, tmp_path / "data" / name)
    folder = tmp_path / "my slides"
    write_pictures(folder, 8)
    picture(8).save(folder / "50% é#?&.png")
    picture(9).save(os.fsdecode(os.fsencode(folder) + b"/\xff.png"))
    tifffile.imwrite(folder / "deep.tif", np.asarray(picture(10)).astype(np.uint16) * 257)
    (folder / "patients.csv").write_text("private")
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}

    def ranked(studio, project):
        return sum(
            row["model_version"] == "Cold Start" and row["score"] is not None
            for row in studio.call("GET", "/api/predictions", project=project)
        )

    ports = free_port(), free_port()
    line = [folder, "--labels", "red, <green> ,blue,", "--budget", 5, *QUICK_OPTIONS]
    with up(tmp_path, ports, *line, end=signal.SIGKILL) as (studio, log):
        project = int(re.search(r"/projects/(\d+)/data", log.read_text())[1])
        assert Secrets.of(tmp_path / "data").password not in log.read_text()
        assert ranked(studio, project) == 5  # As soon as it says to click.
        (model,) = studio.call("GET", "/api/ml/", project=project)
        typed = model["extra_params"].replace('"5"', "20")
        studio.call(
            "PATCH",
            f"/api/ml/{model['id']}",
            {"project": project, "url": model["url"], "extra_params": typed},
        )
        eventually(lambda: ranked(studio, project) == 11)
        tasks = {task["data"]["file"]: task["data"]["image"] for task in studio.tasks(project)}
        assert studio.open("GET", tasks["deep.tif"]).content.startswith(b"\x89PNG")
        private = studio.url + re.sub("by-content.*", "patients.csv", tasks["0.png"])
        assert (
            requests.get(private, headers={"Authorization": f"Token {studio.token}"}).status_code
            == 404
        )
        ids = {task["data"]["file"]: task["id"] for task in studio.tasks(project)}
        for number, name in {0: "red", 1: "<green>", 2: "blue", 5: "blue"}.items():
            body = {"result": choices(name)}
            studio.call("POST", f"/api/tasks/{ids[f'{number}.png']}/annotations/", body)
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before
    assert (tmp_path / "data").stat().st_mode & 0o077 == 0

    # The images are renamed, and the data folder is restored at another path.
    folder, home = folder.rename(tmp_path / "renamed"), tmp_path / "restored"
    home.mkdir()
    (tmp_path / "data").rename(home / "data")
    write_pictures(folder, 2, start=20)
    (folder / "1.png").rename(folder / "one.png")
    picture(30).save(folder / "2.png")
    with up(home, ports, folder, *line[1:]) as (studio, log):
        assert f"/projects/{project}/data" in log.read_text()
        eventually(lambda: ranked(studio, project) == 10)
        tasks = {task["data"]["file"]: task["data"]["image"] for task in studio.tasks(project)}
        for name in ("one.png", "2.png", "50% é#?&.png"):
            assert studio.open("GET", tasks[name]).content == (folder / name).read_bytes()
        eventually(lambda: "waiting for labels" in log.read_text())

    shutil.rmtree(folder)
    command("export", project, "--out", tmp_path, "--data-dir", home / "data")
    with (tmp_path / f"project-{project}-labels.csv").open(encoding="utf-8-sig") as file:
        rows = {row["image"]: (row["label"], row["source"]) for row in csv.DictReader(file)}
    assert {name: label for name, (label, source) in rows.items() if source == "person"} == {
        "0.png": "red",
        "one.png": "<green>",
        "2.png (earlier version)": "blue",
        "5.png": "blue",
    }
    assert (len(rows), rows["2.png"][1]) == (14, "model")
    assert (tmp_path / f"project-{project}.safetensors").exists()


def test_sign_up_needs_an_invitation(lab):
    with pytest.raises(requests.HTTPError, match="403"):
        lab.sign_up(invited=False)
