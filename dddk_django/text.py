"""Normalizes text for storage and comparison, and formats names and values for display."""

import re
import unicodedata
from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils import formats, timezone
from django.utils.text import capfirst
from django.utils.translation import gettext as _

# PostgreSQL cannot store NUL, and UTF-8 cannot encode a lone surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
ACCENTS = range(0x300, 0x370)
# The optional vowel marks of Hebrew and Arabic. Other scripts' marks are letters.
_VOWEL_MARKS = (*range(0x591, 0x5BE), *range(0x5BF, 0x5C3), *range(0x64B, 0x656))
_ACCENT_TABLE = dict.fromkeys((*ACCENTS, *_VOWEL_MARKS))
_UNDECOMPOSED_LETTERS = str.maketrans("øłđ\u0131", "oldi")
_INITIALISM = re.compile(r"\b(?:api|faq|iban|id|ip|isbn|pdf|sku|sms|url|uuid|vat)(?=s?\b)")


def make_storable[T](value: T) -> T:
    """Return a string or JSON `value` with each unstorable character replaced by U+FFFD."""
    cleaned: Any = value
    if isinstance(value, str):
        is_clean = type(value) is str and value.isascii() and "\0" not in value
        cleaned = value if is_clean else _UNSTORABLE.sub("\ufffd", value)
    elif isinstance(value, dict):
        cleaned = {make_storable(key): make_storable(item) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        cleaned = [make_storable(item) for item in value]
    return cleaned  # type: ignore[no-any-return]


def fold_text(text: str) -> str:
    """Return `text` with case, character width and whitespace normalized."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def remove_accents(text: str) -> str:
    """Return `text` decomposed (NFD), without its combining accents."""
    return unicodedata.normalize("NFD", text).translate(_ACCENT_TABLE)


def fold_accents(text: str) -> str:
    """As `fold_text`, but decomposed and without accents, for a search."""
    folded = fold_text(text)
    return folded if folded.isascii() else remove_accents(folded).translate(_UNDECOMPOSED_LETTERS)


def humanize_name(name: object) -> str:
    words = _INITIALISM.sub(lambda match: match[0].upper(), str(name).replace("_", " "))
    return str(capfirst(words))


def format_value(value: Any) -> str:
    match value:
        case bool():
            return _("Yes") if value else _("No")
        case int():  # Often a year or an id, so it gets no thousands separator.
            return str(value)
        case list():
            return ", ".join(map(format_value, value))
        case dict():
            return ", ".join(f"{humanize_name(key)}: {format_value(value[key])}" for key in value)
        case datetime() if settings.USE_TZ and timezone.is_aware(value):
            value = timezone.localtime(value)
    return "—" if value is None else str(formats.localize(value))
