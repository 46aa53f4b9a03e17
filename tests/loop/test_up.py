"""What `coldstart up` does to a project, as its options, files and folders change."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from coldstart.errors import InputError, SettingError
from coldstart.files import digest
from coldstart.progress import quiet
from coldstart_ls.addresses import local_address, local_name
from coldstart_ls.launcher import following
from coldstart_ls.launcher.config import config_for
from coldstart_ls.launcher.matching import Known, match
from coldstart_ls.launcher.project import FolderProject
from coldstart_ls.settings import read_values
from coldstart_ls.store import ProjectStore
from lab import Project, choices
from pictures import CLASSES, class_of, picture, write_pictures


class Up:
    """Runs it on a folder of 12 images, and looks at the result."""

    def __init__(self, lab, backend, home):
        self.lab, self.backend, self.data_dir = lab, backend, backend.data_dir
        self.folder = home / "slides"
        write_pictures(self.folder, 11)
        tifffile.imwrite(self.folder / "11.tif", np.asarray(picture(11)))
        (self.data_dir / "files").mkdir()

    def __call__(self, labels=CLASSES, **options):
        folder = FolderProject(self.data_dir, self.folder, labels, quiet)
        self.backend.kill()
        self.id, self.follower = folder.ensure(self.lab.studio, quiet)
        self.backend.start().service.outside_problems = self.follower.problems
        folder.connect(self.backend.context, self.id, self.backend.url, options)
        self.backend.wait()
        return read_values(self.lab.models[self.id]["extra_params"])

    def go_on(self):
        for _ in range(2):
            self.backend.wait(10)
            self.follower.look(self.backend.service.views)
        self.backend.wait(50)

    def task(self, name):
        return next(t for t in self.lab.tasks.where(project=self.id) if t["data"]["file"] == name)

    def label(self, *numbers):
        for number in numbers:
            task = self.task(f"{number}.png")["id"]
            self.lab.call(
                "POST", f"/api/tasks/{task}/annotations/", {"result": choices(class_of(number))}
            )
        self.backend.wait()

    def served(self, name):
        return self.data_dir / "files" / local_name(self.task(name)["data"]["image"])

    def exported(self):
        rows = self.backend.table(self).values()
        return sorted((row["image"], row["label"], row["source"]) for row in rows)

    def people(self):
        return {name: label for name, label, source in self.exported() if source == "person"}

    def taught(self):
        return sorted(self.backend.service.views[self.id].classifier.leader.labels.values())


@pytest.fixture
def up(lab, inside, tmp_path, monkeypatch):
    for name in ("SHORTEST_PAUSE", "LONGEST_PAUSE"):
        monkeypatch.setattr(following, name, 0)
    return Up(lab, inside, tmp_path)


def test_an_option_overrides_the_project_only_when_it_has_changed(lab, up, caplog):
    caplog.set_level("INFO")
    assert up(budget="15", prefill="never") == {"budget": "15", "prefill": "never"}
    lab.call("PATCH", "/api/ml/1", {"extra_params": "Budget: 60"})
    assert up(budget="15", prefill="never") == {"budget": "60"}
    assert "budget stays 60" in caplog.text
    assert up(budget="20", seed="1") == {"budget": "20", "seed": "1"}


def test_a_class_in_use_cannot_be_left_out(lab, up):
    up()
    up.label(2)
    with pytest.raises(SettingError, match="leaves out 'blue', which 1 of"):
        up(["red", "green", "navy"])
    assert lab.projects[1]["label_config"] == config_for(CLASSES)
    up(["pink", "blue"])
    assert lab.projects[1]["label_config"] == config_for(["pink", "blue"])


def test_a_renamed_folder_keeps_its_project_and_a_copy_gets_another(lab, inside, up):
    up()
    up.label(0, 1, 2)
    before = up.exported()
    moved = up.folder.rename(up.folder.with_name("renamed"))
    up.go_on()
    assert "The images are no longer in" in inside.status(up)["problems"][0]
    assert up.exported() == before
    with pytest.raises(InputError, match="images of project 1 are no longer"):
        up()

    up.folder = moved
    up(labels=())
    assert (len(lab.projects), up.exported(), inside.status(up)["problems"]) == (1, before, [])
    assert up.served("0.png").read_bytes() == (moved / "0.png").read_bytes()
    up.folder = shutil.copytree(moved, moved.with_name("copy"))
    up()
    assert (up.id, up.people()) == (2, {})


@pytest.mark.parametrize("when", ["__call__", "go_on"])
def test_labels_follow_files_that_are_renamed_moved_and_swapped(up, when):
    up()
    up.label(0, 1, 2, 3)
    (up.folder / "done").mkdir()
    for old, new in [("0", "done/é 0"), ("1", "x"), ("2", "1"), ("x", "2")]:
        (up.folder / f"{old}.png").rename(up.folder / f"{new}.png")
    getattr(up, when)()
    assert up.people() == {"done/é 0.png": "red", "2.png": "green", "1.png": "blue", "3.png": "red"}
    assert [name for name, _, _ in up.exported()] == sorted(
        path.relative_to(up.folder).as_posix() for path in up.folder.rglob("*.*")
    )
    assert up.served("2.png").resolve() == up.folder / "2.png"


@pytest.mark.parametrize("when", ["__call__", "go_on"])
def test_the_label_of_an_overwritten_or_missing_file_teaches_nothing(lab, inside, up, when):
    up(budget="4")
    up.label(0, 1, 2, 3)
    for number in (0, 5):
        picture(number + 100).save(up.folder / f"{number}.png")
    for number in (1, 6):
        (up.folder / f"{number}.png").unlink()
    getattr(up, when)()
    assert up.taught() == ["blue", "red"]
    assert up.people().keys() == {"0.png (earlier version)", "1.png", "2.png", "3.png"}
    assert [row[2] for row in up.exported() if row[0] in ("0.png", "5.png", "6.png")] == [
        "model",
        "model",
        "",
    ]
    reasons = {name: why.split(",")[0] for _, name, why in inside.status(up)["left_out"]}
    assert reasons == {
        "0.png (earlier version)": "its file was overwritten",
        "1.png": "its file is missing",
        "6.png": "its file is missing",
    }
    assert not up.served("0.png (earlier version)").exists()
    assert not lab.rows.where(task=up.task("6.png")["id"])

    write_pictures(up.folder, 7)
    getattr(up, when)()
    assert up.people() == {f"{number}.png": class_of(number) for number in range(4)}
    assert up.taught() == ["blue", "green", "red", "red"]


def test_a_data_folder_that_is_restored_elsewhere_serves_every_project(lab, up, tmp_path):
    up()
    first = local_name(up.task("0.png")["data"]["image"])
    up.folder = up.data_dir / "inside"
    write_pictures(up.folder, 3, start=50)
    up()
    # As from a backup that leaves links out.
    up.data_dir = shutil.copytree(up.data_dir, tmp_path / "restored", symlinks=True)
    (up.data_dir / "files" / first).unlink()
    up.folder = up.data_dir / "inside"
    up()
    assert [Path(one["path"]).parent for one in lab.storages.values()] == [
        up.data_dir / "files"
    ] * 2
    assert (up.data_dir / "files" / first).exists()
    assert up.served("50.png").resolve() == up.folder / "50.png"


def test_previews_go_with_their_task_and_their_project(lab, up):
    tifffile.imwrite(up.folder / "12.tif", np.asarray(picture(12)))
    up()
    up.go_on()
    previews = [up.served(f"{number}.tif") for number in (11, 12)]
    lab.call("DELETE", f"/api/tasks/{up.task('11.tif')['id']}")
    up.go_on()
    assert ([preview.exists() for preview in previews], len(lab.tasks)) == ([False, True], 12)
    lab.call("DELETE", "/api/projects/1")
    up.go_on()
    up.go_on()
    assert not list(up.data_dir.glob("f[io]*/*"))
    assert len(list(up.folder.iterdir())) == 13


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_folder_of_release_0_1_is_still_ours(lab, inside, up, is_moved):
    lines = config_for(CLASSES).splitlines()
    config = "\n".join(line for line in lines if "Style" not in line)
    project, key = Project(lab, 0, config), digest(up.folder)
    index = {"format": 1, "projects": {key: project.id}}
    (up.data_dir / "folders.json").write_text(json.dumps(index))
    (up.data_dir / "files" / key).mkdir()
    store = ProjectStore(up.data_dir / "projects" / "1-20300101000000000000")
    for number in range(11):
        name = f"{key}/{number}.png"
        (up.data_dir / "files" / name).symlink_to(up.folder / f"{number}.png")
        (task,) = project.add_tasks([local_address(name)], file=f"{number}.png")
        cached = store.picture(digest(local_address(name)), 48)
        cached.parent.mkdir(parents=True, exist_ok=True)
        picture(number).save(cached)
        if number < 3:
            project.label(task, class_of(number))
    picture(100).save(up.folder / "0.png")
    if is_moved:
        up.folder = up.folder.rename(up.folder.with_name("renamed"))

    up(labels=())
    assert up.people().keys() == {"0.png (earlier version)", "1.png", "2.png"}
    assert [one["label_config"] for one in lab.projects.values()] == ["\n".join(lines)]
    (up.folder / "1.png").rename(up.folder / "one 1.png")
    lab.projects[1]["label_config"] = edited = config_for(CLASSES).replace("520px", "900px")
    up(["a", "b"])
    assert lab.projects[1]["label_config"] == edited
    assert up.people()["one 1.png"] == "green"
    assert up.served("one 1.png").resolve() == up.folder / "one 1.png"


files = st.dictionaries(st.sampled_from(["a", "b", "x/a", "x/c", "d"]), st.sampled_from("123"))


@given(files, files)
def test_each_file_has_one_task_and_it_is_of_the_same_content(before, after):
    known = [Known(task, *file, task % 2) for task, file in enumerate(before.items())]
    found, lost, new = match(known, after)
    assert sorted([*found.values(), *new]) == sorted(after)
    assert sorted([*found, *lost]) == list(range(len(known)))
    for task, path, content, _ in known:
        assert (
            after[found[task]] == content if task in found else content not in map(after.get, new)
        )
        assert after.get(path) != content or found[task] == path
