"""The data folder's own files: never lost to damage, a crash or an older release."""

import os

import pytest

from coldstart.errors import StoreError
from coldstart_ls.credentials import Secrets
from coldstart_ls.launcher.folders import FolderIndex
from coldstart_ls.state import State
from coldstart_ls.store import JobReport


@pytest.mark.parametrize("record", [Secrets, State, FolderIndex])
@pytest.mark.parametrize("damage", [b"", b'{"format": 1, "passw', b"{}", b"\0" * 40])
def test_a_damaged_record_is_reported_and_kept(tmp_path, record, damage):
    (file := tmp_path / "record.json").write_bytes(damage)
    for use in (record.load, record().save):
        with pytest.raises(StoreError, match=r"record\.json is damaged.*Without one"):
            use(file)
    assert file.read_bytes() == damage


def test_a_damaged_cache_is_made_again(tmp_path):
    (file := tmp_path / "job.json").write_text("{")
    JobReport(stage="embedding").save(file)
    assert JobReport.load(file).stage == "embedding"


def test_a_newer_releases_state_is_not_overwritten(tmp_path):
    (file := tmp_path / "state.json").write_text('{"format": 99}')
    with pytest.raises(StoreError, match="newer release"):
        State().save(file)


def test_a_record_is_on_disk_before_it_replaces_the_old_one(tmp_path, monkeypatch):
    file, synced = tmp_path / "secrets.json", []
    monkeypatch.setattr(os, "fsync", lambda one: synced.append((os.fstat(one), file.exists())))
    Secrets().save(file)
    assert [(status.st_ino, was_there) for status, was_there in synced] == [
        (file.stat().st_ino, False),
        (tmp_path.stat().st_ino, True),
    ]


def test_up_does_not_make_up_a_login_for_an_existing_label_studio(command, folder, tmp_path):
    (tmp_path / "data/label-studio").mkdir(parents=True)
    (tmp_path / "data/label-studio/label_studio.sqlite3").write_text("a database")
    ports = ["--port", 1, "--studio-port", 2]
    said = command("up", folder, "--labels", "a,b", *ports, ok=False).stderr
    assert "secrets.json is missing" in said
    assert not (tmp_path / "data/secrets.json").exists()
