import pytest

from coldstart.errors import InputError
from coldstart.evaluation.truth import from_csv

PATHS = ["a/007.jpg", "a/x y.png", "b/2.jpg"]
LABELS = dict(zip(PATHS, ["mel", "nv", "mel"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na/007.jpg,mel\na/x y.png,nv\nb/2.jpg,mel\n",
        "\ufeffLabel ; Image\r\nmel ; 007.jpg\r\n\r\nnv;X Y.PNG\r\nMEL;2.jpg\r\n;\r\n",
        "7\tmel\nx y\tnv\n2\tmel",
        'Lesions\n\nid,age,dx\na\\007.jpg,50,mel\n"./a/x y.png",61,"nv "\n2,7,mel\n2,7,mel\n',
        "sep=;\nimage;kind\n007;mel\nx y;nv\n2;mel\n",
    ],
)
def test_label_files_as_people_save_them(tmp_path, text):
    (file := tmp_path / "labels.csv").write_bytes(text.encode())
    assert from_csv(file, PATHS) == LABELS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"file,label\n2.jpg,mel\n3.jpg,nv\n", "line 3: '3.jpg' is not in the folder"),
        (b"file,label\n2.jpg,mel\n2.jpg,nv\n", "both 'mel' and 'nv'"),
        (b"file,age,kind\n2.jpg,4,mel\n", "Head it 'label'"),
        (b"file,label\nz.jpg,mel\n", "names none"),
        ("file,label\n2.jpg,mel\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, content, words):
    (file := tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(InputError, match=words):
        from_csv(file, PATHS)
