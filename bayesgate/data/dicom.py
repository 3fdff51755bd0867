"""A DICOM image as a viewer shows it (PS3.3, C.11)."""

import hashlib
from dataclasses import replace
from typing import IO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi

from bayesgate.data.dicom_codecs import decoder_for
from bayesgate.data.failures import as_image_error
from bayesgate.data.intensity import speck_free_range, through
from bayesgate.data.picture import Picture
from bayesgate.data.pixels import check_size
from bayesgate.data.raster import Raster, picture_of, taker
from bayesgate.data.reading import Reading
from bayesgate.errors import ImageError


def holds_picture(file: IO[bytes]) -> bool:
    """Reports, plans and directories are DICOM too."""
    return "Rows" in _header(file)


def patient_of(file: IO[bytes]) -> str | None:
    """A stand-in for the patient's id, which goes no further than this."""
    with as_image_error():
        patient = str(_header(file).get("PatientID") or "").strip()
    digest = hashlib.sha256(f"bayesgate patient {patient}".encode(errors="replace")).hexdigest()
    return f"patient-{digest[:16]}" if patient else None


def check_dicom_header(file: IO[bytes]) -> int:
    """The number of pixels."""
    scan = _header(file)
    with as_image_error():
        if "Rows" not in scan:
            raise ImageError("the DICOM file holds no picture")
        if (frames := int(scan.get("NumberOfFrames") or 1)) > 1:
            raise ImageError(
                f"the DICOM file is a volume or film of {frames} frames; save the slices that "
                "matter, or their projection, as files of their own"
            )
        check_size(scan.Columns, scan.Rows)
        return int(scan.Columns * scan.Rows)


def read_dicom(file: IO[bytes], reading: Reading) -> Picture:
    with as_image_error(check_dicom_header(file)):
        file.seek(0)
        scan = pydicom.dcmread(file, force=True)
        scan.file_meta.setdefault("TransferSyntaxUID", _syntax_as_read(scan))
        values, _ = decoder_for(scan.file_meta.TransferSyntaxUID).as_array(scan, index=0)
        if scan.PhotometricInterpretation == "PALETTE COLOR":
            values = apply_color_lut(values, scan)[..., :3]
        elif values.ndim == 2:
            values = _grey(values, scan, windowed=reading.window is None)
        inverted = scan.PhotometricInterpretation == "MONOCHROME1"
        inverted |= scan.get("PresentationLUTShape") == "INVERSE"
        values = np.atleast_3d(values)
        raster = Raster(values.shape[2], taker(values), inverted=inverted, is_photo=True)
        return replace(picture_of(raster, reading), as_format_1=True)


def _header(file: IO[bytes]) -> Dataset:
    file.seek(0)
    with as_image_error():
        tags = ["PatientID", "Rows", "Columns", "NumberOfFrames"]
        return pydicom.dcmread(file, stop_before_pixels=True, force=True, specific_tags=tags)


def _syntax_as_read(scan: Dataset) -> uid.UID:
    """Of an old file, which has no preamble to name it."""
    implicit, little_endian = scan.original_encoding
    explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
    return uid.ImplicitVRLittleEndian if implicit else explicit


def _grey(stored: np.ndarray, scan: Dataset, windowed: bool) -> np.ndarray:
    """In the modality's units, such as Hounsfield's; or, if `windowed`, as 256 levels."""
    values = apply_modality_lut(stored, _part(scan, "PixelValueTransformationSequence"))
    if not windowed:
        return values
    view = _part(scan, "FrameVOILUTSequence")
    centre, width = _first(view.get("WindowCenter")), _first(view.get("WindowWidth"))
    if centre is not None and width is not None and width > 0:
        function = view.get("VOILUTFunction")
        if function == "SIGMOID":
            return through(np.tanh(2 * (values - centre) / width), (-1, 1))
        if function != "LINEAR_EXACT" and width > 1:
            centre, width = centre - 0.5, width - 1
        return through(values, (centre - width / 2, centre + width / 2))
    if view.get("VOILUTSequence"):
        bits = view.VOILUTSequence[0].LUTDescriptor[2]
        scan.VOILUTSequence = view.VOILUTSequence
        return through(apply_voi(np.rint(values).astype(int), scan), (0, 2**bits - 1))
    if values.dtype == np.uint8 and scan.BitsStored == 8:
        return values
    padding = scan.get("PixelPaddingValue")
    shown = np.where(stored == padding, np.nan, values) if isinstance(padding, int) else values
    if np.isnan(shown).all():
        return through(values, (0, 1))
    limits = speck_free_range(shown) or (float(np.nanmin(shown)), float(np.nanmax(shown)))
    return through(values, limits)


def _part(scan: Dataset, name: str) -> Dataset:
    """Enhanced images keep in functional groups what others keep at the top."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if scan.get(groups) and (found := scan[groups].value[0].get(name)):
            return found[0]
    return scan


def _first(value: float | str | MultiValue[float] | None) -> float | None:
    first = value[0] if isinstance(value, MultiValue) else value
    return None if first is None or first == "" else float(first)
