"""Parses a search string into terms, and builds the ORM filters that match a term."""

import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property, reduce
from math import sqrt
from operator import or_
from typing import Any

from django.db.models import BooleanField, Func, Q

from dddk_django.db.vendors import get_vendor_sql
from dddk_django.search import lexicon
from dddk_django.text import ACCENTS, make_storable

MAX_TERMS, MAX_QUERY_LENGTH = 20, 200
_QUOTES = '"“”„«»「」'
_TERM_PATTERN = re.compile(f"[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]|\\S+")
# Sentence punctuation, and Markdown syntax, which is invisible in a rendered reply.
_PUNCTUATION = f"{_QUOTES}'‘’-–—.,;:!?¿¡…()[]*_`。，、；：？！（）"
_SEPARATOR_PATTERN = f"[\\s\xa0\u202f\u3000{re.escape(_PUNCTUATION)}]+"
_ACCENTS_PATTERN = f"[{chr(ACCENTS[0])}-{chr(ACCENTS[-1])}]*"


@cache
def _get_character_variants() -> dict[str, str]:
    variants: dict[str, str] = defaultdict(str)
    for code, folded in lexicon.get_folding_table().items():
        variants[folded] += chr(code)
    return dict(variants)


def _build_variant_pattern(match: re.Match[str]) -> str:
    folded, variants = match[0], _get_character_variants()
    if folded == "ss":
        return f"(?:{re.sub('.', _build_variant_pattern, folded)}|[{variants[folded]}])"
    return f"[{re.escape(folded + variants.get(folded, ''))}]{_ACCENTS_PATTERN}"


def normalize_phrase(text: str) -> str:
    """Return `text` so that a term that matches it is a substring, if normalized likewise."""
    return re.sub(_SEPARATOR_PATTERN, " ", text.translate(lexicon.get_folding_table())).strip()


class _RegexMatch(Func):
    output_field = BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        column, _params = compiler.compile(self.source_expressions[0])
        return get_vendor_sql(connection).build_regex_match(column, **self.extra)


class SearchTerm:
    """A word or a quoted phrase. `text` is the user's input, and `words` are its folded words."""

    def __init__(self, text: str) -> None:
        words = text.translate(lexicon.get_folding_table()).replace("-", " ").split()
        # An order number matches without its "#". A short number would match too many texts.
        stripped = (re.sub(r"^#(?=\d{4})", "", word.strip(_PUNCTUATION)) for word in words)
        self.text, self.words = text, list(filter(None, stripped))

    @cached_property
    def pattern(self) -> str:
        patterns = (re.sub("ss|.", _build_variant_pattern, word) for word in self.words)
        return _SEPARATOR_PATTERN.join(patterns) or re.escape(self.text)

    @property
    def phrase(self) -> str:
        return normalize_phrase(" ".join(self.words))

    def build_text_filter(self, *fields: str) -> Q:
        """Match any of `fields`, ignoring case, accents and punctuation in every collation."""
        word = max(self.words, key=len, default="")
        filters = (Q(_RegexMatch(name, pattern=self.pattern, word=word)) for name in fields)
        return reduce(or_, filters, Q())

    def build_index_filter(self) -> Q | None:
        """Return a filter for the turns that may match, or None if a plain scan is faster."""
        all_blocks = lexicon.get_block_range()
        blocks = set(all_blocks) - lexicon.find_blocks_missing_words(self.words)
        # A scan from the newest turn finds 50 rows in about 50 / len(blocks) of all blocks.
        if len(blocks) > min(sqrt(50 * len(all_blocks)), 400):
            return None
        return reduce(or_, map(lexicon.build_block_filter, sorted(blocks)), Q(pk__in=[]))


def parse_search_terms(query: str) -> list[SearchTerm]:
    """Split `query`. One with no words, or too many (a pasted passage), is a single term."""
    query = unicodedata.normalize("NFC", make_storable(query)).strip()[:MAX_QUERY_LENGTH]
    terms = [term for term in map(SearchTerm, _TERM_PATTERN.findall(query)) if term.words]
    return terms if 0 < len(terms) <= MAX_TERMS else [SearchTerm(query)]
