"""Checks a PDF, and removes location metadata from it and from the photos in it."""

import re
from io import BytesIO

from django.utils.translation import gettext as _
from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject, IndirectObject, NameObject, StreamObject

from dddk_django.attachments.content import PDF_TYPE, CleanContent
from dddk_django.errors import Refused

MAX_OBJECT_COUNT = 50_000
MAX_DECODED_SIZE = 200_000_000
TRAILER_SIZE = 4_096
_XMP_LOCATION = re.compile(rb"GPS|Location|photoshop:(?:City|State|Country)")
# APP1 (EXIF and XMP), APP13 (IPTC) and comments.
_JPEG_METADATA_MARKERS = (0xE1, 0xED, 0xFE)
_JPEG_SCAN_MARKER, _JPEG_END = 0xDA, b"\xff\xd9"


def clean_pdf(data: bytes) -> CleanContent:
    """A file that has nothing to remove is returned unchanged, which keeps a signature valid."""
    if b"%%EOF" not in data.rstrip(b"\0 \r\n")[-TRAILER_SIZE:]:
        raise ValueError("The PDF is truncated.")
    reader = PdfReader(BytesIO(data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise Refused(_("This PDF is protected by a password. Please send a copy without one."))
    _check_complexity(sum(map(len, reader.xref.values())) + len(reader.xref_objStm))
    if not (page_count := len(reader.pages)):
        raise ValueError("The PDF has no pages.")
    if _remove_location_metadata(reader) or reader.is_encrypted:  # Models reject encrypted PDFs.
        PdfWriter(clone_from=reader).write(output := BytesIO())
        data = output.getvalue()
    return CleanContent(data, PDF_TYPE, page_count=page_count)


def _check_complexity(object_count: int = 0, decoded_size: int = 0) -> None:
    if object_count > MAX_OBJECT_COUNT or decoded_size > MAX_DECODED_SIZE:
        raise Refused(_("This PDF is too complex. Please send only the pages that matter."))


def _remove_location_metadata(reader: PdfReader) -> bool:
    """Change the streams that `reader` has cached. Return True if any had metadata."""
    keys = [(number, generation) for generation, table in reader.xref.items() for number in table]
    keys += [(number, 0) for number in reader.xref_objStm]
    is_changed, decoded_size = False, 0

    def read_stream(stream: StreamObject) -> bytes:
        nonlocal decoded_size
        decoded_size += len(content := stream.get_data())
        _check_complexity(decoded_size=decoded_size)
        return content

    for item in (reader.get_object(IndirectObject(*key, reader)) for key in keys):
        if not isinstance(item, DictionaryObject):
            continue
        xmp = item.get("/Metadata", item).get_object()
        is_xmp = xmp is not item or item.get("/Type") == "/Metadata"
        if is_xmp and isinstance(xmp, StreamObject) and _XMP_LOCATION.search(read_stream(xmp)):
            _replace_stream(xmp, b"")
            is_changed = True
        is_jpeg = "/Filter" in item and "/DCT" in str(item["/Filter"])
        if not (is_jpeg and isinstance(item, StreamObject)):
            continue
        if jpeg := _strip_jpeg_metadata(read_stream(item)):
            _replace_stream(item, jpeg)
            item[NameObject("/Filter")], is_changed = NameObject("/DCTDecode"), True
    return is_changed


def _replace_stream(stream: StreamObject, content: bytes) -> None:
    if isinstance(stream.get("/Filter"), list):  # Its parameters are a list of the same length.
        stream.pop("/DecodeParms", None)
    stream.pop("/Filter", None)
    StreamObject.set_data(stream, content)  # A subclass would encode `content`.


def _strip_jpeg_metadata(jpeg: bytes) -> bytes | None:
    """Return `jpeg` without its metadata segments, or None if it has none. Pixels are unchanged."""
    output, offset = bytearray(jpeg[:2]), 2
    while offset + 4 <= len(jpeg) and jpeg[offset] == 0xFF:
        if (marker := jpeg[offset + 1]) == _JPEG_SCAN_MARKER:
            break
        end = offset + 2 + int.from_bytes(jpeg[offset + 2 : offset + 4])
        if marker not in _JPEG_METADATA_MARKERS:
            output += jpeg[offset:end]
        offset = end
    if len(output) == offset:
        return None
    # A phone appends further images or a video, which have metadata of their own.
    return bytes(output) + jpeg[offset:].partition(_JPEG_END)[0] + _JPEG_END
