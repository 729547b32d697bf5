"""The result of checking a file's content."""

from dataclasses import dataclass

JPEG_TYPE, PDF_TYPE = "image/jpeg", "application/pdf"


@dataclass(frozen=True, slots=True)
class CleanContent:
    """A file without location metadata. An image also has a downscaled JPEG, `preview`."""

    data: bytes
    content_type: str
    preview: bytes = b""
    width: int = 0
    height: int = 0
    page_count: int = 0
