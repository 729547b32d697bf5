"""Converts text to weighted terms: stems and prefixes of words, and n-grams of unspaced scripts."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
import regex
import Stemmer  # type: ignore[import-not-found]
import stopwordsiso
from django.conf import settings

from dddk_django.knowledge.word_lists import ENGLISH_STOP_WORDS
from dddk_django.text import fold_accents, fold_text

TERM_TYPE = np.dtype([("term", "<u4"), ("count", "u1")])
TITLE_WEIGHT = 4
STOP_WORD_WEIGHT = 0.4
# A prefix matches the inflections, compounds and misspellings that a stemmer misses.
PREFIX_LENGTH, PREFIX_WEIGHT = 4, 0.5
UNIGRAM_WEIGHT = 0.5
MAX_WORD_LENGTH = 64

_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}ー"
_ALPHABETIC = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_WORD_CHARACTER = r"[\p{L}\p{M}\p{N}]"
_WORD = regex.compile(
    rf"(?V1)[{_WORD_CHARACTER}--[{_SYLLABIC}{_ALPHABETIC}]]+"
    rf"|[{_WORD_CHARACTER}&&[{_SYLLABIC}]]+|[{_WORD_CHARACTER}&&[{_ALPHABETIC}]]+"
)
_SYLLABIC_RUN, _ALPHABETIC_RUN = regex.compile(f"[{_SYLLABIC}]"), regex.compile(f"[{_ALPHABETIC}]")
# Invisible characters such as soft hyphens, the Arabic tatweel, and the target of a Markdown link.
_IGNORED = regex.compile(r"(?V1)[\p{Cf}ـ--\u200b]|(?<=\])\([^()\s]{1,2000}+\)")
# Visitors type a ligature as two letters, and omit the Devanagari nukta.
_SPELLING_VARIANTS = str.maketrans({"œ": "oe", "\u093c": ""})
_ASCII = frozenset(map(chr, range(128)))
_LANGUAGE_ALIASES = frozendict(nb="no", nn="no")


class QueryTerms(NamedTuple):
    content: dict[int, float]
    """The weight of each term. A passage must have one of these to match."""
    function: dict[int, float]
    """The terms of words such as "the", which only add to the score."""


def split_words(text: str) -> list[str]:
    """Return the words of `text`. A run of an unspaced script is one word."""
    return _WORD.findall(fold_text(_IGNORED.sub("", text)).translate(_SPELLING_VARIANTS))


def is_unspaced(word: str) -> bool:
    return bool(_SYLLABIC_RUN.match(word) or _ALPHABETIC_RUN.match(word))


def get_base_language(code: str) -> str:
    base = code.strip().lower().replace("_", "-").partition("-")[0]
    return _LANGUAGE_ALIASES.get(base, base)


@lru_cache(maxsize=128)
def get_stop_words(language: str) -> frozenset[str]:
    # The library's English list has words that matter in a shop, such as "order" and "free".
    words = ENGLISH_STOP_WORDS if language == "en" else stopwordsiso.stopwords(language)
    return frozenset(chain(map(fold_text, words), map(fold_accents, words)))


def _get_non_ascii_letters(words: Iterable[str]) -> set[str]:
    return {*word for word in words if not (word.isascii() or is_unspaced(word))} - _ASCII


@cache
def _get_languages_by_feature() -> dict[str, list[str]]:
    """Map each stop word, and each non-ASCII letter of one, to the languages that have it."""
    languages = defaultdict(list)
    for language in sorted(stopwordsiso.langs()):
        words = {word for word in get_stop_words(language) if len(word) > 1}
        for feature in words | _get_non_ascii_letters(words):
            languages[feature].append(language)
    return dict(languages)


def score_languages(text: str) -> Counter[str]:
    """Count the distinct stop words and non-ASCII letters of each language in `text`."""
    words, table = split_words(text), _get_languages_by_feature()
    features = {word for word in words if len(word) > 1} | _get_non_ascii_letters(words)
    return Counter([*table.get(feature, ()) for feature in sorted(features)])


def detect_language(text: str) -> str:
    """Return the language that `text` suggests, or in doubt that of `LANGUAGE_CODE`."""
    default, scores = get_base_language(settings.LANGUAGE_CODE), score_languages(text[:1_000])
    default_score = (scores[default] + 1) * 3 // 2
    best = max(scores, key=lambda code: (scores[code], _has_stemmer(code)), default=default)
    return best if scores[best] > default_score else default


def _has_stemmer(language: str) -> bool:
    return _get_stemmer(language) is not _get_stemmer("en")


@lru_cache(maxsize=128)
def _get_stemmer(language: str) -> Any:
    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError, UnicodeError:  # The Latin words in such a text are mostly English.
        return _get_stemmer("en")


def build_ngrams(run: str, size: int) -> list[str]:
    return [run[index : index + size] for index in range(len(run) - size + 1)]


def _iterate_terms(word: str, language: str) -> Iterator[tuple[str, float]]:
    if _SYLLABIC_RUN.match(word):
        yield from ((character, UNIGRAM_WEIGHT) for character in word)
        yield from ((bigram, 1) for bigram in build_ngrams(word, 2))
    elif _ALPHABETIC_RUN.match(word):
        yield from ((bigram, UNIGRAM_WEIGHT) for bigram in build_ngrams(word, 2))
        yield from ((trigram, 1) for trigram in build_ngrams(word, 3))
    else:
        word, stem_word = word[:MAX_WORD_LENGTH], _get_stemmer(language).stemWord
        folded = unicodedata.normalize("NFC", fold_accents(word))
        # A stemmer needs the accents, but visitors omit them.
        stems = {fold_accents(stem_word(word)), fold_accents(stem_word(folded))}
        yield from ((stem, 1 / len(stems)) for stem in sorted(stems))
        has_prefix = len(folded) >= PREFIX_LENGTH and not any(map(str.isdigit, folded))
        if has_prefix and word not in get_stop_words(language):
            yield f"{folded[:PREFIX_LENGTH]}*", PREFIX_WEIGHT


def _hash_terms(word: str, language: str) -> tuple[int, ...]:
    return tuple(crc32(term.encode()) for term, _ in _iterate_terms(word, language))


_hash_terms_cached = lru_cache(maxsize=50_000)(_hash_terms)


def get_word_terms(word: str, language: str) -> tuple[int, ...]:
    return (_hash_terms_cached if len(word) <= 24 else _hash_terms)(word, language)


def encode_terms(title: str, text: str, language: str) -> bytes:
    """Return the terms of a passage and their counts, as an array of `TERM_TYPE`."""
    words = split_words(title) * TITLE_WEIGHT + split_words(text)
    counts = Counter(chain.from_iterable(get_word_terms(word, language) for word in words))
    return np.array([(term, min(n, 255)) for term, n in counts.items()], TERM_TYPE).tobytes()


def choose_stop_words(words: Sequence[str], languages: Sequence[str]) -> frozenset[str]:
    """Return the stop words of the first of `languages` that has the most of `words`."""
    lists = map(get_stop_words, languages)
    return max(lists, key=lambda stop_words: len(stop_words.intersection(words)))


def build_query_terms(words: Sequence[str], languages: Sequence[str]) -> QueryTerms:
    """Return the terms of `words` for an index whose passages are in `languages`."""
    query, stop_words = QueryTerms({}, {}), choose_stop_words(words, languages)
    is_english = stop_words is get_stop_words("en")
    for word in dict.fromkeys(words):
        is_stop_word = word in stop_words and not is_unspaced(word)
        # The longer stop words of other languages include nouns, such as "cuenta" (account).
        terms = query.function if is_stop_word and (is_english or len(word) < 4) else query.content
        for language in languages:
            for term, weight in _iterate_terms(word, language):
                factor = STOP_WORD_WEIGHT if is_stop_word else 1
                terms.setdefault(crc32(term.encode()), weight * factor)
    return query
