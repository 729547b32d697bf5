"""Adjusts Markdown source where CommonMark's rules do not suit a chat reply.

Each adjustment inserts or substitutes a marker character, which `restore_text` reverses in the
parsed text.
"""

import re

from dddk_django.text import make_storable

# A noncharacter, which the parser treats as a letter.
_SEPARATOR = "\ufdd0"
# A swung dash, which is punctuation like a tilde but has no meaning in Markdown.
_LITERAL_TILDE = "\u2053"
_CJK = "\u1100-\u11ff\u2e80-\ua4cf\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef"
_SINGLE_TILDE = re.compile(r"(?<![~\\])~(?!~)")
# CJK text has no spaces, so a delimiter between punctuation and a letter must still open or close.
_CJK_DELIMITER = re.compile(
    rf"(?<=[{_CJK}])(?:\*++|~~++)(?=\S)|(?<=[^\s*~\\])(?:\*++|~~++)(?=[{_CJK}])"
)
_CONTAINER_MARKER = r"(?:[ \t]*+(?:>|(?:[-*+]|\d{1,9}[.)])[ \t]))"
_DEEP_NESTING = re.compile(rf"^({_CONTAINER_MARKER}{{200}}){_CONTAINER_MARKER}+", re.MULTILINE)
_TABLE_DELIMITER_ROW = re.compile(r"[\s>:|]*-[\s:|-]*")
_INCOMPLETE_LINK = re.compile(
    r"!?\[[^\[\]\n]{0,300}+(?:\](?:\((?:[^()\n]|\([^()\n]*+\)?)*+)?)?\Z"
    r"|<?https?://[!#-&*-;=?-~]*+\Z"
)
_MAX_LINK_LENGTH = 2_300


def normalize_source(text: str) -> str:
    """Return `text` ready for the parser. Idempotent, so it can be applied incrementally."""
    text = restore_text(make_storable(text).replace("\r", ""))
    if "~" in text:
        text = _SINGLE_TILDE.sub(_LITERAL_TILDE, text)  # It means "about", not strikethrough.
    if not text.isascii():
        text = _CJK_DELIMITER.sub(rf"{_SEPARATOR}\g<0>{_SEPARATOR}", text)
    text = _DEEP_NESTING.sub(r"\1", text)  # Such levels would cost time and render nothing.
    # Disable link reference definitions, which would change HTML that was already sent.
    return text.replace("]:", f"]{_SEPARATOR}:")


def restore_text(text: str) -> str:
    return text.replace(_SEPARATOR, "").replace(_LITERAL_TILDE, "~")


def has_oversized_tables(source: str) -> bool:
    """Return True if padding short rows to their header's width may outnumber `source`'s bytes."""
    cell_count = column_count = 0
    for line in source.split("\n") if "|" in source else ():
        if not line.strip(" \t"):
            column_count = 0
        elif _TABLE_DELIMITER_ROW.fullmatch(line):
            column_count = max(column_count, line.count("|") + 1)
        cell_count += column_count
    return cell_count > len(source) + 500


def find_incomplete_link(text: str) -> int:
    """Return the index of the unfinished link or URL that ends `text`, or else its length."""
    line = text[-_MAX_LINK_LENGTH:].rpartition("\n")[2]
    match = ("[" in line or "://" in line) and _INCOMPLETE_LINK.search(line)
    return len(text) - (len(match[0]) if match else 0)
