"""DICOM files, shown as a viewer shows them."""

import io

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut, apply_voi_lut
from pydicom.pixels.utils import pixel_array

from coldstart.images.depth import to_bytes, window
from coldstart.images.limits import check_pixels


def read_dicom(data: bytes) -> Image.Image:
    """The first frame, rescaled and under the file's first window."""
    with io.BytesIO(data) as stream:
        file = pydicom.dcmread(stream)
    check_pixels(file.Rows * file.Columns)
    stored = pixel_array(file, index=0)
    kind = file.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        return Image.fromarray(to_bytes(apply_color_lut(stored, file)))
    if not kind.startswith("MONOCHROME"):
        return Image.fromarray(to_bytes(stored, file.BitsStored))

    if file.get("VOILUTSequence"):
        shown = apply_voi_lut(apply_modality_lut(stored, file).astype(np.int32), file)
        grey = to_bytes(shown, file.VOILUTSequence[0].LUTDescriptor[2])
    elif file.get("WindowWidth") and file.get("WindowCenter") is not None:
        centre, width = (float(np.ravel(v)[0]) for v in (file.WindowCenter, file.WindowWidth))
        grey = window(apply_modality_lut(stored, file), centre - width / 2, centre + width / 2 - 1)
    else:
        grey = to_bytes(stored, file.BitsStored)
        if float(file.get("RescaleSlope") or 1) < 0:
            grey = 255 - grey
    return Image.fromarray(255 - grey if kind == "MONOCHROME1" else grey)
