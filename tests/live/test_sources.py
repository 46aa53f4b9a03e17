"""Images from wherever Label Studio keeps them."""

import base64

import pytest

from coldstart.errors import UnreadableImageError
from coldstart_ls.job.downloads import download
from lab import Project, eventually
from pictures import png


@pytest.mark.parametrize("presign", [True, False])
def test_cloud_storage_is_read_through_label_studio(lab, bucket, presign):
    project = Project(lab, 0)
    lab.call("POST", "/api/storages/s3/", bucket | {"project": project.id, "presign": presign})
    (task,) = project.add_tasks(["s3://slides/a b.png"])
    assert download(lab.studio, task, "s3://slides/a b.png") == png(1)


def test_uploads_web_and_inline_images_and_a_download_that_fails_at_first(lab, backend, web_server):
    seen = []

    def answer(request):
        seen.append((request.path, request.headers.get("Authorization")))
        if request.path == "/moved":
            return 302, {"Location": "/3"}, b""
        is_first = [path for path, _ in seen].count(request.path) == 1
        return (
            (503, {}, b"")
            if request.path == "/4" and is_first
            else (200, {}, png(int(request.path[1:])))
        )

    project = Project(lab, 1)
    project.upload("é #1.png", png(1))
    with web_server(answer) as web:
        inline = f"data:image/png;base64,{base64.b64encode(png(2)).decode()}"
        tasks = project.add_tasks([inline, f"{web}/moved", f"{web}/4", "file:///etc/hostname"])
        project.connect(backend)
        status = backend.wait_for(project, embedded=4, left_out_count=2)
        assert "503" in status["left_out"][0][2]
        status = backend.wait_for(project, embedded=5, left_out_count=1)
        assert status["left_out"][0][0] == tasks[3]

        lab.call("PATCH", f"/api/tasks/{tasks[1]}", {"data": {"image": f"{web}/5"}})
        eventually(lambda: ("/5", None) in seen)
    assert sorted(seen) == [(path, None) for path in ("/3", "/4", "/4", "/5", "/moved")]


def test_a_redirect_to_a_non_web_scheme_and_an_oversized_file_are_refused(lab, web_server):
    answers = {
        "/away": (302, {"Location": "file:///etc/hostname"}, b""),
        "/huge": (200, {"Content-Length": 2**40}, b""),
    }
    with web_server(lambda request: answers[request.path]) as web:
        with pytest.raises(UnreadableImageError, match="not an upload"):
            download(lab.studio, 1, f"{web}/away")
        with pytest.raises(UnreadableImageError, match="limit"):
            download(lab.studio, 1, f"{web}/huge")
