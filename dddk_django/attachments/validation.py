"""Identifies an upload by its content, and derives a safe file name."""

import logging
import re
import threading
import unicodedata
from fnmatch import fnmatchcase

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _

from dddk_django.attachments.content import JPEG_TYPE, PDF_TYPE, CleanContent
from dddk_django.conf import get_config
from dddk_django.errors import Refused
lazy from dddk_django.attachments.images import clean_image
lazy from dddk_django.attachments.pdfs import clean_pdf

logger = logging.getLogger("dddk_django")
MAX_STEM_SIZE = 80  # In bytes. A model's `FileField` allows 100 characters by default.
# The signature and the extensions of each type. The first extension is the usual one.
_FORMATS: frozendict[str, tuple[bytes, tuple[str, ...]]] = frozendict(
    {
        JPEG_TYPE: (rb"\xff\xd8\xff", ("jpg", "jpeg")),
        "image/png": (rb"\x89PNG\r\n\x1a\n", ("png",)),
        "image/gif": (rb"GIF8[79]a", ("gif",)),
        "image/webp": (rb"RIFF....WEBP", ("webp",)),
        "image/avif": (rb"....ftyp(?:....){0,8}?avi[fs]", ("avif",)),
        "image/heic": (rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f1)", ("heic", "heif")),
        PDF_TYPE: (rb"(?:\xef\xbb\xbf)?\s{0,1000}%PDF-", ("pdf",)),
    }
)
# Controls, surrogates, characters that Windows forbids, and those that reverse the text direction.
_UNSAFE_CHARACTERS = re.compile(
    '[\x00-\x1f\x7f-\x9f\ud800-\udfff<>:"|?*\u202a-\u202e\u2066-\u2069]'
)
_decoding_slots = threading.BoundedSemaphore(2)  # Decoding one image can take hundreds of MB.


def get_allowed_types() -> list[str]:
    return match_types(*get_config().attachments.types)


def match_types(*patterns: str) -> list[str]:
    """Return the supported media types that match one of `patterns`, such as "image/*"."""
    patterns = tuple(item.lower().replace("heif", "heic") for item in patterns)
    return [name for name in _FORMATS if any(fnmatchcase(name, item) for item in patterns)]


def get_accept_attribute() -> str:
    """Windows has no media type for HEIC, so its file picker needs the extension."""
    types = get_allowed_types()
    return ",".join(types + [".heic"] * ("image/heic" in types))


def describe_size_limit() -> str:
    message = _("This file is too large. The limit is %(size)s.")
    return message % {"size": filesizeformat(get_config().attachments.max_size)}


def describe_count_limit() -> str:
    message = _("Too many files. The limit for one message is %(most)d.")
    return message % {"most": get_config().attachments.max_files}


def check_size(size: int) -> None:
    if size > get_config().attachments.max_size:
        raise Refused(describe_size_limit())
    if size <= 0:
        raise Refused(_("This file is empty."))


def clean_content(data: bytes) -> CleanContent:
    """Return `data` without its location metadata, or raise `Refused` with the reason."""
    check_size(len(data))
    types = get_allowed_types()
    matches = (name for name, item in _FORMATS.items() if re.match(item[0], data, re.DOTALL))
    if (content_type := next(matches, "")) not in types:
        labels = ", ".join(name.partition("/")[2].upper() for name in types)
        raise Refused(_("This type of file cannot be sent. Use: %(types)s.") % {"types": labels})
    try:
        with _decoding_slots:
            return clean_pdf(data) if content_type == PDF_TYPE else clean_image(data, content_type)
    except Refused, ImportError:
        raise
    except Exception as error:  # The decoders have no common exception class.
        logger.info("Refused a damaged %s upload: %r", content_type, error)
        raise Refused(_("This file is damaged or incomplete.")) from error


def clean_file_name(name: str, content_type: str) -> str:
    """Return the last segment of `name`, shortened, with an extension of `content_type`."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    name = _UNSAFE_CHARACTERS.sub("", " ".join(name.split()))
    stem, separator, extension = name.rpartition(".")
    is_known = any(extension.lower() in extensions for _pattern, extensions in _FORMATS.values())
    if not (separator and is_known):
        stem = name
    if not separator or extension.lower() not in _FORMATS[content_type][1]:
        extension = _FORMATS[content_type][1][0]
    stem = stem.encode()[:MAX_STEM_SIZE].decode(errors="ignore").strip(". ")
    return f"{stem or 'file'}.{extension}"
