"""Parsing of typed input: digits of any script, localized numbers and option labels."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.validators import DecimalValidator
from django.utils.formats import get_format
from django.utils.translation import gettext

from dddk_django.pieces.base import Option
from dddk_django.text import fold_text, remove_accents

_NON_ASCII_DIGIT = re.compile(r"(?![0-9])\d")
# NFKC normalization is unsuitable: it converts "2²" to "22".
_SYMBOL_TABLE = str.maketrans("\u2212－＋．，／\u00a0\u202f", "--+.,/  ", "\u200e\u200f\u061c")
# The space in "1 1/2" is significant.
_INSIGNIFICANT_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_INSIGNIFICANT_COMMA = re.compile(r"(?<!\d)[,、،]|[,、،](?!\d)")
_END_PUNCTUATION = " .,;:!。、،।"  # No question mark: "Approve?" is not an answer.
# Characters that keyboards substitute for each other. Turkish has a dotted and a dotless i.
_EQUIVALENT_CHARACTERS = str.maketrans(
    "‘’‚ʼ′`“”„«»‐‑–—ıøłđ", "''''''\"\"\"\"\"----iold", "\ufe0e\ufe0f\u200b\u200c\u200d"
)


def _normalize_digits(text: str) -> str:
    return _NON_ASCII_DIGIT.sub(lambda digit: str(int(digit[0])), text.translate(_SYMBOL_TABLE))


def _delocalize_number(text: str) -> str:
    """Convert a number in the active locale to Python syntax. Other `text` stays invalid.

    Django parses the German "1.500" as 1.5 unless USE_THOUSAND_SEPARATOR is on.
    """
    decimal_mark = get_format("DECIMAL_SEPARATOR")
    group_mark = "," if decimal_mark == "." else "."
    text = _normalize_digits(text).strip().replace("٫", decimal_mark)
    has_one_group = re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{group_mark}]\d{{3}}", text)
    if has_one_group and get_format("THOUSAND_SEPARATOR") != group_mark:
        raise forms.ValidationError(
            gettext("Write it with no thousands separator, and “%(point)s” before any decimals."),
            code="ambiguous",
            params={"point": decimal_mark},
        )
    separator = f"[{group_mark} ٬'’]"
    integer, has_fraction, fraction = text.partition(decimal_mark)
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}({separator}\d{{2,3}})*{separator}\d{{3}}", integer):
        integer = re.sub(separator, "", integer)
    return f"{integer}.{fraction}" if has_fraction else integer


class ExactNumberField(forms.DecimalField):
    def validate(self, value: Any) -> None:
        super().validate(value)
        if value is not None:
            # A float is exact to 15 digits. Checked before the step, which fails on "1e999".
            DecimalValidator(15, None)(value)


class LocalNumberField(ExactNumberField):
    def to_python(self, value: Any) -> Any:
        return super().to_python(_delocalize_number(value) if isinstance(value, str) else value)


class LocalDateField(forms.DateField):
    def to_python(self, value: Any) -> Any:
        is_text = value not in self.empty_values and not hasattr(value, "year")
        return super().to_python(_normalize_digits(str(value)) if is_text else value)


def _normalize_loosely(text: str) -> str:
    text = fold_text(text.replace("´", "'")).translate(_EQUIVALENT_CHARACTERS)
    text = _normalize_digits(text).rstrip(_END_PUNCTUATION).lstrip("¡")
    return _INSIGNIFICANT_SPACE.sub("", _INSIGNIFICANT_COMMA.sub(" ", text))


def match_option(options: Iterable[Option], text: str) -> Option | None:
    """Return the only option whose label or value is `text`, trying stricter comparisons first."""
    options = list(options)
    for normalize in (str.strip, fold_text, _normalize_loosely):
        key = normalize(text)
        if key and (matches := [option for option in options if key in map(normalize, option)]):
            return matches[0] if len(matches) == 1 else None
    matches = [
        option
        for option in options
        if any(_differs_only_by_missing_accents(_normalize_loosely(name), key) for name in option)
    ]
    return matches[0] if key and len(matches) == 1 else None


def _differs_only_by_missing_accents(first: str, second: str) -> bool:
    """Return True for "si" and "sí", but not for the different words "bàn" and "bán"."""
    shorter, longer = sorted(
        (unicodedata.normalize("NFD", text) for text in (first, second)), key=len
    )
    if remove_accents(shorter) != remove_accents(longer):
        return False
    remaining = iter(longer)
    return all(character in remaining for character in shorter)
