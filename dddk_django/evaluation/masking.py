"""Replaces personal details with placeholders, the same one for each occurrence of a detail.

Placeholders have a valid format, so a form or a tool's schema accepts them.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import regex

_KEY_PATTERNS = frozendict(
    email=r"e?_?mail(_?address)?",
    phone=r"(tele|cell_?|mobile_?)?phone(_?(number|no))?|mobile|tel|fax",
    card=r"(credit_?)?card_?(number|no)|pan|iban|cvc|cvv",
    secret=r"password|passcode|pin|secret|token|api_?key|ssn|passport(_?(number|no))?",
    birthday=r"birth_?(day|date)|date_of_birth|dob",
    postcode=r"post(al)?_?code|zip(_?code)?",
    city=r"city|town",
    address=r"address(_?line)?_?\d?|street(_?address)?_?\d?|line_?\d",
    name=r"(first|last|middle|full|given|family|sur|user|customer|contact|recipient|billing"
    r"|shipping|holder)_?name|customer|recipient|cardholder|signed_by",
)
_PERSON_KEY = re.compile(r"customer|user|recipient|contact|address|billing|shipping|owner|author")
_WORD = r"\p{Lu}[\p{L}\p{M}]*(?:['\u2019-][\p{L}\p{M}]+)*"
_NAME = rf"{_WORD}(?: (?:(?:van|von|de|der|del|la|da|bin|al) )*{_WORD}){{0,3}}"
_HOUSE = r"\d{1,5}[a-zA-Z]?"
_STREET_TYPES = (
    "street|st|avenue|ave|road|rd|lane|ln|drive|dr|boulevard|blvd|way|court|ct|place|pl|square"
    "|terrace|close|crescent|highway|hwy|parkway|circle|gardens|row"
)
_UNIT = r"(?:,? (?i:apt|apartment|flat|suite|unit)\.? ?#?\w{1,5})?"
# The group "value", if there is one, is the detail.
_TEXT_PATTERNS = tuple(
    (kind, regex.compile(pattern))
    for kind, pattern in [
        ("email", r"(?a:[\w.+%'-]{1,64})@[\p{Latin}\d-]{1,63}(?:\.[\p{Latin}\d-]{1,63})+"),
        ("card", r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?\b"),
        ("card", r"(?<![\d#])(?:\d[ -]?){12,18}\d(?!\d)"),
        (
            "phone",
            r"(?<![a-zA-Z\d#/_=$€£-]|\d[.,:]|(?i:order|number|no\.?)(?<!(?i:phone|my) number) )"
            r"(?!\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4}|\d+\.\d\d\b(?![.-]\d))"
            r"(?:\+ ?)?\(?\d(?:\)?[ ./-]?\(?\d){6,14}(?![\da-zA-Z])",
        ),
        (
            "address",
            rf"\b{_HOUSE},? (?:(?:(?:{_WORD}|\d+(?:st|nd|rd|th))\.? ){{1,4}}(?i:{_STREET_TYPES})"
            rf"|(?:\p{{L}}+ ){{1,2}}(?i:street|avenue|road|lane|boulevard))\b{_UNIT}",
        ),
        (
            "address",
            rf"\b(?:{_WORD} |[\p{{L}}-]{{2,40}})(?i:stra(?:ß|ss)e|str\.|weg|platz|allee|gasse)"
            rf" ?{_HOUSE}\b",
        ),
        (
            "address",
            rf"\b(?:{_HOUSE},? (?i:rue|avenue|boulevard)(?: \p{{Ll}}{{2,3}}){{0,2}} {_NAME}"
            rf"|(?i:calle|avenida|plaza|paseo|rua)(?: \p{{L}}+){{1,4}},? {_HOUSE}\b)",
        ),
        (
            "address",
            r"\p{Han}{2}[市縣县]\p{Han}{1,12}[路街道][\p{Han}\d]{0,12}\d[號号](?:\d+[樓楼])?",
        ),
        ("address", r"(?i:\b(?:my address is|I live at) )(?P<value>[^\n.!?@]{5,100})(?![^\n.!?])"),
        ("postcode", r"\b[A-Z]{1,2}\d[A-Z\d]? \d[A-Z]{2}\b|(?<=, [A-Z]{2} )\d{5}(?:-\d{4})?\b"),
        (
            "name",
            r"(?i:\b(?:name is|name's|name:|I am|I['\u2019]m|this is|ich bin|ich hei(?:ß|ss)e"
            r"|name ist|me llamo|soy|nombre es|m['\u2019]appelle|mrs?\.?|ms\.?|dr\.|herr|frau"
            rf"|(?:regards|sincerely|thanks),)\s)(?!I\b)(?P<value>{_NAME})",
        ),
        (
            "name",
            r"(?i:\bmy name is )(?P<value>\p{Ll}+(?: (?!and\b|i\b|my\b|from\b)\p{Ll}+)?)\b",
        ),
        ("name", r"(?:我叫|名字是|姓名[:：是])(?P<value>\p{Han}{2,3})"),
    ]
)
# What follows a street: a city, with a postcode before or after it.
_LOCALITY = regex.compile(
    rf",\s*(?:(?P<postcode>\d{{4,5}}) )?(?!I\b)(?P<city>{_NAME})\b"
    r"(?:,? (?P<postcode>\d{4,5})\b)?"
)
_PLACEHOLDERS = frozendict(
    email="person{}@example.com",
    phone="+1202555{:04}",
    card="400000000000{:04}",
    secret="secret{}",
    birthday="19{:02}-01-01",
    postcode="{:05}",
    city="City{}",
    address="{} Example Street",
    name="Name{}",
)
_NAME_PARTICLES = frozenset({"van", "von", "der", "del", "bin", "the", "and"})


def _classify_key(key: str) -> str | None:
    key = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", key).lower()
    kinds = (k for k, pattern in _KEY_PATTERNS.items() if re.search(rf"(^|_)({pattern})$", key))
    return next(kinds, None)


def _get_identity(kind: str, value: str) -> str:
    """A number is the same detail with any separators, and with or without a country code."""
    if kind in ("phone", "card") and (digits := re.sub(r"\D", "", value)):
        return digits[-9:] if kind == "phone" else digits
    return value.casefold()


class Masker:
    """Pass all data to `collect_details` first, because a later turn may reveal an earlier name."""

    def __init__(self) -> None:
        self._placeholders: dict[tuple[str, str], str] = {}
        self._replacements: dict[str, str] = {}
        self._counts = Counter[str]()
        self._pattern: regex.Pattern[str] | None = None

    def add_detail(self, kind: str, value: str) -> None:
        value = value.strip()
        if len(value) < 2 or value.lower() in self._replacements:
            return
        if kind == "name" and "@" in value:
            kind = "email"
        if kind == "name" and len(words := value.split()) > 1:  # A reply may use one of them.
            for word in words:
                if word.lower() not in _NAME_PARTICLES and len(word := word.strip(".,")) > 2:
                    self.add_detail(kind, word)
            parts = [self._replacements.get(word.strip(".,").lower()) for word in words]
            if placeholder := " ".join(filter(None, parts)):
                self._replacements[value.lower()] = placeholder
                return
        if (key := (kind, _get_identity(kind, value))) not in self._placeholders:
            self._counts[kind] += 1
            self._placeholders[key] = _PLACEHOLDERS[kind].format(self._counts[kind])
        self._replacements[value.lower()], self._pattern = self._placeholders[key], None

    def collect_details(self, value: Any, key: str = "", *, is_input: bool = False) -> None:
        """Find details by their format and their key. `is_input` makes every "name" a person's."""
        if isinstance(value, dict):
            is_person = is_input or bool(_PERSON_KEY.search(key.lower()))
            is_person = is_person or any(_classify_key(name) for name in value)
            for name, item in value.items():
                item_key = "full_name" if is_person and name.lower() == "name" else name
                self.collect_details(item, item_key)
        elif isinstance(value, list):
            for item in value:
                self.collect_details(item, key)
        elif isinstance(value, str | int) and not isinstance(value, bool):
            kind = _classify_key(key)
            if kind == "name" and str(value).isdecimal():  # An id, as in "customer": 42.
                kind = None
            if kind:
                self.add_detail(kind, str(value))
            if kind == "address":  # A message may have the street without the city.
                self.add_detail(kind, re.split("[,\n]", str(value))[0])
            if isinstance(value, str):
                for found_kind, text in _find_details(value):
                    self.add_detail(found_kind, text)

    def mask_value(self, value: Any) -> Any:
        match value:
            case dict():
                return {key: self.mask_value(item) for key, item in value.items()}
            case list():
                return [self.mask_value(item) for item in value]
            case int() if not isinstance(value, bool) and len(str(value)) > 3:
                return self._replacements.get(str(value), value)
            case str() if self._replacements:
                return self._get_pattern().sub(self._get_replacement, value)
        return value

    def _get_replacement(self, match: regex.Match[str]) -> str:
        return self._replacements.get(match[0].lower(), "(private)")

    def _get_pattern(self) -> regex.Pattern[str]:
        # Han and other scripts have no spaces, so only Latin, Greek and Cyrillic need a boundary.
        letter = r"[\p{Latin}\p{Greek}\p{Cyrillic}\d]"
        boundary = rf"(?:(?<!{letter})|(?!{letter}))"
        self._pattern = self._pattern or regex.compile(
            rf"(?i){boundary}\L<details>{boundary}", details=list(self._replacements)
        )
        return self._pattern


def _find_details(text: str) -> Iterator[tuple[str, str]]:
    for kind, pattern in _TEXT_PATTERNS:
        for match in pattern.finditer(text):
            yield kind, match.groupdict().get("value") or match[0]
            if kind == "address" and (locality := _LOCALITY.match(text, match.end())):
                yield from ((name, part) for name, part in locality.groupdict().items() if part)
        if kind in ("email", "card"):  # Their digits are no phone number.
            text = pattern.sub("\0", text)
