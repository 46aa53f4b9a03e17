import gc
import io
import os
import struct
import subprocess
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image

from coldstart.errors import InputError, UnreadableImageError
from coldstart.images.decode import decode, read_square, square
from coldstart.images.folder import find_images

ROWS, COLUMNS = np.mgrid[0:40, 0:60]
GREY = (30 + 2 * ROWS + 1.5 * COLUMNS).astype(np.uint8)
COLOUR = np.dstack([GREY, GREY[::-1], 255 - GREY])


def pillow(array, kind, mode=None, **options):
    image, file = Image.fromarray(array), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def tiff(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


def dicom(array, kind="MONOCHROME2", bits=8, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    file.set_pixel_data(array, kind, bits)
    file.update(tags)
    file.save_as(data := io.BytesIO(), enforce_file_format=True)
    return data.getvalue()


def wide(array, top):
    return np.round(array * (top / 255)).astype(np.uint16)


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


COLOUR_FILES = {
    "jpeg": pillow(COLOUR, "JPEG", quality=98, subsampling=0),
    "webp": pillow(COLOUR, "WEBP", lossless=True),
    "bmp": pillow(COLOUR, "BMP"),
    "alpha": pillow(COLOUR, "PNG", "RGBA"),
    "cmyk jpeg": pillow(COLOUR, "JPEG", "CMYK", quality=98),
    "cmyk tiff": pillow(COLOUR, "TIFF", "CMYK"),
    "ycbcr tiff": pillow(COLOUR, "TIFF", "YCbCr"),
    "alpha tiff": pillow(COLOUR, "TIFF", "RGBA"),
    "jpeg tiff": tiff(
        COLOUR, compression="jpeg", compressionargs={"level": 98}, subsampling=(1, 1)
    ),
    "16-bit png": imagecodecs.png_encode(wide(COLOUR, 65535)),
    "12-bit png": imagecodecs.png_encode(wide(COLOUR, 4095)),
    "big-endian lzw": tiff(wide(COLOUR, 65535), byteorder=">", compression="lzw"),
    "planar": tiff(np.moveaxis(COLOUR, -1, 0), photometric="rgb", planarconfig="separate"),
    "channels as pages": tiff(np.moveaxis(COLOUR, -1, 0), imagej=True, metadata={"axes": "CYX"}),
    "hyperstack": tiff(
        np.stack([np.moveaxis(COLOUR, -1, 0)] * 2),
        ome=True,
        photometric="minisblack",
        metadata={"axes": "ZCYX"},
    ),
    "five samples": tiff(
        np.dstack([COLOUR, GREY, GREY]), photometric="minisblack", planarconfig="contig"
    ),
    "float": tiff(COLOUR / np.float32(255), photometric="rgb"),
    "turned jpeg": pillow(np.rot90(COLOUR), "JPEG", quality=98, subsampling=0, exif=turned(6)),
    "mirrored png": pillow(COLOUR[:, ::-1], "PNG", exif=turned(2)),
    "turned tiff": tiff(np.rot90(COLOUR), extratags=[(274, "H", 1, 6)]),
    "dicom": dicom(COLOUR, "RGB"),
}
GREY_FILES = {
    "png": pillow(GREY, "PNG"),
    "palette png": pillow(GREY, "PNG", "P"),
    "palette tiff": pillow(GREY, "TIFF", "P"),
    "grey alpha": pillow(GREY, "PNG", "LA"),
    "grey alpha tiff": pillow(GREY, "TIFF", "LA"),
    "16-bit png": pillow(wide(GREY, 65535), "PNG"),
    "12 bits in 16": tiff(wide(GREY, 4095)),
    "declared 12 bits": tiff(wide(GREY, 4095), bitspersample=12),
    "32-bit": tiff(GREY.astype(np.int32)),
    "float to 255": tiff(GREY.astype(np.float64)),
    "white is zero": tiff(255 - GREY, photometric="miniswhite"),
    "pages": tiff(np.stack([GREY, 0 * GREY, 0 * GREY]), photometric="minisblack"),
    "dicom 12": dicom(wide(GREY, 4095), bits=12),
    "dicom inverted": dicom(255 - GREY, "MONOCHROME1"),
    "dicom frames": dicom(np.stack([GREY, 0 * GREY])),
    "dicom window": dicom(
        GREY.astype(np.int16) * 2 + 900,
        bits=16,
        RescaleSlope=0.5,
        RescaleIntercept=-550,
        WindowCenter=[28, 500],
        WindowWidth=[256, 9],
    ),
}


@pytest.mark.parametrize(
    ("data", "expected"),
    [pytest.param(data, COLOUR, id=f"colour {name}") for name, data in COLOUR_FILES.items()]
    + [pytest.param(data, GREY[..., None], id=f"grey {name}") for name, data in GREY_FILES.items()],
)
def test_the_same_picture_however_it_was_saved(data, expected):
    assert np.abs(np.asarray(decode(data), int) - expected).mean() < 1.5


def test_a_dark_picture_stays_dark_at_16_bits():
    assert np.array_equal(np.asarray(decode(tiff(wide(GREY // 8, 65535))))[..., 0], GREY // 8)


def test_what_is_transparent_is_white():
    assert square(pillow(np.dstack([COLOUR, 0 * GREY]), "PNG"), 8).min() == 255


@pytest.mark.parametrize("shape", [(1, 1), (2, 9000), (9000, 1)])
def test_extreme_shapes(shape):
    assert (
        square(pillow(np.full(shape, 77, np.uint8), "PNG"), 32) == np.full((32, 32, 3), 77)
    ).all()


@pytest.mark.parametrize(
    "data",
    [b"", b"text", *(COLOUR_FILES[name][:300] for name in ("jpeg", "bmp", "planar", "dicom"))],
)
def test_damaged_files_name_a_remedy(data):
    with pytest.raises(UnreadableImageError, match=r"replace or remove|save it again"):
        decode(data)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_huge_images_are_refused_under_a_memory_cap(tmp_path):
    png = bytearray(GREY_FILES["png"])
    png[16:24] = struct.pack(">II", 12000, 12000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "b.dcm").write_bytes(dicom(GREY, Rows=60000, Columns=60000))
    (tmp_path / "c.tif").write_bytes(tiff(GREY, metadata=None))
    with tifffile.TiffFile(tmp_path / "c.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages.first.tags[tag].overwrite(60000)
    with (tmp_path / "d.jpg").open("wb") as file:
        file.truncate(2**33)
    script = (
        "import resource, sys, pathlib; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))\n"
        "from coldstart.images.decode import decode, read_file\n"
        "for path in pathlib.Path(sys.argv[1]).glob('?.*'):\n"
        "    try: decode(read_file(path))\n"
        "    except ValueError as error: print(error)"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    assert run.stdout.count("over the limit") == 4, run.stdout + run.stderr


def test_a_folder_is_read_without_its_litter(tmp_path):
    wanted = ["a/B.JPG", "a/IM0001", "b c/=é.tif", os.fsdecode(b"\xff.png")]
    litter = [".DS_Store", "a/._B.JPG", "__MACOSX/a.jpg", "Thumbs.db", "README", ".git/x.png"]
    for name in wanted + litter:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(dicom(GREY) if "IM" in name else b"x")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == wanted


def test_a_folder_without_images_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        find_images(tmp_path)
    with pytest.raises(InputError, match="not a folder"):
        find_images(tmp_path / "missing")


def test_large_files_are_let_go_without_garbage_collection(tmp_path):
    for number in range(6):
        tifffile.imwrite(tmp_path / f"{number}.tif", np.full((3000, 3000), number, np.uint16))

    def peak(files):
        tracemalloc.start()
        with ThreadPoolExecutor(4) as readers:
            assert len(list(readers.map(partial(read_square, size=32), files))) == len(files)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    gc.disable()
    try:
        assert peak(list(tmp_path.glob("*.tif"))) < 1.2 * peak([tmp_path / "1.tif"])
    finally:
        gc.enable()


@pytest.mark.parametrize("where", ["pathlib.Path.read_bytes", "tifffile.TiffFile.asarray"])
def test_running_out_of_memory_is_named(tmp_path, monkeypatch, where):
    def fail(*_, **__):
        raise MemoryError

    tifffile.imwrite(tmp_path / "a.tif", np.zeros((8, 8), np.uint16))
    monkeypatch.setattr(where, fail)
    with pytest.raises(UnreadableImageError, match="too little memory"):
        read_square(tmp_path / "a.tif", 8)
