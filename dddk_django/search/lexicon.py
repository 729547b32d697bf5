"""An index of the distinct words in each block of turns, which lets a search skip blocks.

A native text index would cost every message a write, and on PostgreSQL need an extension to match
substrings. Searches build this index. A block that is not indexed is scanned.
"""

import unicodedata
from datetime import timedelta
from functools import cache
from time import monotonic

from django.db import router
from django.db.models import Q
from django.utils import timezone

from dddk_django.models import Turn
from dddk_django.models.lexicon import Lexicon
from dddk_django.models.rollups import lock_derived_tables
from dddk_django.text import ACCENTS

BLOCK_SIZE = 500
# Once a turn is this old, every transaction that allocated a lower id has ended.
MAX_TRANSACTION_AGE = timedelta(minutes=10)


@cache
def get_folding_table() -> dict[int, str]:
    """Return a `str.translate` table that removes case, accents and character width."""
    table = dict.fromkeys(ACCENTS, "")
    for code in (*range(0x21, ACCENTS.start), *range(ACCENTS.stop, 0x2000), *range(0xFF01, 0xFF5F)):
        folded = unicodedata.normalize("NFKD", chr(code).casefold()).casefold().translate(table)
        if folded != chr(code) and folded.strip() and (len(folded) == 1 or folded == "ss"):
            table[code] = folded
    return table | dict.fromkeys(map(ord, "‘’ʼ´"), "'")


def build_block_filter(block: int) -> Q:
    return Q(pk__range=(block * BLOCK_SIZE, (block + 1) * BLOCK_SIZE - 1))


def get_block_range() -> range:
    ids = Turn.objects.values_list("pk", flat=True)
    return range((ids.first() or 0) // BLOCK_SIZE, (ids.last() or 0) // BLOCK_SIZE + 1)


def find_blocks_missing_words(words: list[str]) -> set[int]:
    """Return the indexed blocks that lack one of the folded `words`, even as a substring."""
    blocks = Lexicon.objects.exclude(*(Q(words__contains=word) for word in words))
    return set(blocks.values_list("pk", flat=True)) if words else set()


def index_complete_blocks(timeout_seconds: float) -> None:
    database, deadline = router.db_for_write(Lexicon), monotonic() + timeout_seconds
    turns, lexicon = Turn.objects.using(database), Lexicon.objects.using(database)
    old_turns = turns.filter(created_at__lt=timezone.now() - MAX_TRANSACTION_AGE)
    last_old_id = old_turns.values_list("pk", flat=True).last() or 0
    complete_blocks = set(range(get_block_range().start, last_old_id // BLOCK_SIZE))
    for block in sorted(complete_blocks.difference(lexicon.values_list("pk", flat=True))):
        if monotonic() >= deadline:
            return
        texts = list(turns.filter(build_block_filter(block)).values_list("text", flat=True))
        words = " ".join(set(" ".join(texts).split())).translate(get_folding_table())
        with lock_derived_tables(database):  # Deletion locks too, so no deleted word is stored.
            if turns.filter(build_block_filter(block)).count() == len(texts):
                lexicon.bulk_create([Lexicon(block, words)], ignore_conflicts=True)


def delete_session_blocks(session_id: int, database: str) -> None:
    ids = Turn.objects.using(database).filter(session=session_id).values_list("pk", flat=True)
    Lexicon.objects.using(database).filter(pk__in={pk // BLOCK_SIZE for pk in ids}).delete()


def clear_lexicon() -> None:
    with lock_derived_tables(router.db_for_write(Lexicon)):
        Lexicon.objects.all().delete()
