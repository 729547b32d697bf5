"""Decides whether a visitor's message is worth a search."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from dddk_django.knowledge import analysis
from dddk_django.knowledge.word_lists import ORDER_PHRASES, SMALL_TALK, THANKS
from dddk_django.text import fold_accents

MIN_IDENTIFIER_DIGITS = 4
_CHARACTERS_PER_UNSPACED_WORD = 4
_EMAIL_ADDRESS = re.compile(r"(?<!\S)[^\s@]{1,64}@\S+")
_QUESTION_MARK = re.compile("[?？؟]")


def _fold_words(text: str) -> str:
    return fold_accents(" ".join(analysis.split_words(text)))


def _build_alternation(phrases: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))


@cache
def _get_filler_pattern(has_identifier: bool) -> re.Pattern[str]:
    phrases = [*map(_fold_words, THANKS + SMALL_TALK + (ORDER_PHRASES if has_identifier else []))]
    unspaced = _build_alternation(filter(analysis.is_unspaced, phrases))
    return re.compile(rf"(?<!\S)(?:{_build_alternation(phrases)}|(?:{unspaced})++)(?!\S)")


@cache
def _get_thanks_pattern() -> re.Pattern[str]:
    phrases = [*map(_fold_words, THANKS)]
    unspaced = _build_alternation(filter(analysis.is_unspaced, phrases))
    return re.compile(rf"(?:\S+ )?(?:(?:{_build_alternation(phrases)})(?!\S)|{unspaced})")


def is_acknowledgement(message: str) -> bool:
    """Return True if `message` has thanks as its first or second word, and no question mark."""
    has_thanks = _get_thanks_pattern().match(_fold_words(message[:100]))
    return bool(has_thanks) and not _QUESTION_MARK.search(message)


def _estimate_word_count(word: str) -> float:
    word = unicodedata.normalize("NFC", word)
    return max(1, len(word) / _CHARACTERS_PER_UNSPACED_WORD) if analysis.is_unspaced(word) else 1


def has_topic(message: str, languages: Sequence[str], is_indexed: Callable[[str], bool]) -> bool:
    """Return False for small talk, and for an identifier with at most one other word."""
    text = _fold_words(_EMAIL_ADDRESS.sub("0000", message))
    numbers = [
        word for word in text.split() if sum(map(str.isdigit, word)) >= MIN_IDENTIFIER_DIGITS
    ]
    # A code such as "e1042" that the index has is a topic, and not an order number.
    identifiers = [word for word in numbers if word.isdigit() or not is_indexed(word)]
    words = _get_filler_pattern(bool(identifiers)).sub("", text).split()
    english = analysis.get_stop_words("en")
    stop_words = analysis.choose_stop_words(words, languages) | english
    content = [word for word in words if word not in stop_words and not word.isdigit()]
    if identifiers:
        return sum(_estimate_word_count(word) for word in content if word not in identifiers) >= 2
    # The longer stop words of other languages include nouns, such as "cuenta" (account).
    return bool(content) or any(len(word) > 5 and word not in english for word in words)
