"""Rollups: running sums of intent events, which the dashboard reads instead of the events."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b

from django.db import connections, models, transaction
from django.db.models import F

from dddk_django.db.statements import get_statements
from dddk_django.db.vendors import get_vendor_sql
from dddk_django.models.routing import PrimaryManager
from dddk_django.sites.resolution import MAX_SITE_LENGTH

TopicPath = tuple[str, ...]
"""A topic and its ancestors, root first: ("kind", "agent_answered", "Which gift?", "g2")."""

KIND, AGENT, OUTCOME, SITE = ROOTS = ("kind", "agent", "outcome", "site")
OPTIONS = ("option", "all")  # The parent of each option's totals over all questions.
ROLLUP_FORMAT = 1  # Increment it when an event's increments change. The rollups are then rebuilt.


def get_child_key(parent: int, text: str) -> int:
    digest = blake2b(f"{parent}/{text}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def get_topic_key(path: TopicPath) -> int:
    """Return the primary key of the topic at `path`. It is a hash, so it needs no query."""
    return get_child_key(get_topic_key(path[:-1]), path[-1]) if path else 0


class Topic(models.Model):
    """A node of the tree of metrics, with all-time totals. It is deleted with its last event."""

    id = models.BigIntegerField(primary_key=True)
    parent = models.BigIntegerField()
    text = models.TextField()
    events = models.BigIntegerField()
    shown = models.BigIntegerField()

    objects = PrimaryManager["Topic"]()

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["parent", "events", "shown"], name="dddk_topic_rank")]

    def __str__(self) -> str:
        return self.text

    def get_path(self) -> TopicPath:
        for parent in (*((root,) for root in ROOTS), OPTIONS):  # These have no row.
            if self.parent == get_topic_key(parent):
                return *parent, self.text
        return *Topic.objects.get(pk=self.parent).get_path(), self.text


class Rollup(models.Model):
    """The sums of one agent's events on one site, for one topic in one time cell."""

    topic = models.BigIntegerField()
    cell = models.BigIntegerField()
    agent = models.CharField(max_length=100)
    site = models.CharField(max_length=MAX_SITE_LENGTH, db_default="")
    parent = models.BigIntegerField()

    events = models.BigIntegerField()
    shown = models.BigIntegerField()
    picked = models.BigIntegerField()
    dismissed = models.BigIntegerField()
    unanswered = models.BigIntegerField(db_default=0)
    timed = models.BigIntegerField()  # The number of events summed in `latency_ms`.
    latency_ms = models.BigIntegerField()
    input_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    cached_tokens = models.BigIntegerField(db_default=0)
    priced = models.BigIntegerField()  # The number of events summed in `nanocost`.
    nanocost = models.BigIntegerField()  # In billionths, because SQLite sums decimals as floats.

    objects = PrimaryManager["Rollup"]()

    class Meta:
        db_table = "dddk_django_tally"
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["topic", "cell", "agent", "site"], name="dddk_tally_cell"
            )
        ]
        indexes = [
            # A covering index for ranking a topic's children.
            models.Index(
                fields=["parent", "cell", "agent", "site", "topic", "events", "shown"],
                name="dddk_tally_rank",
            )
        ]

    def __str__(self) -> str:
        return f"{self.topic} in {self.cell}"


class RollupVersion(models.Model):
    """A single row. Each writer of rollups updates it first, which serializes the writers."""

    number = models.BigIntegerField(default=0)
    format = models.PositiveSmallIntegerField(default=0)  # 0 also in a fixture from 0.1.0.

    objects = PrimaryManager["RollupVersion"]()

    class Meta:
        db_table = "dddk_django_tallyversion"
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.number)


@contextmanager
def lock_derived_tables(database: str) -> Iterator[None]:
    """Open a transaction in which no other writer can change the rollups or the lexicon."""
    versions = RollupVersion.objects.using(database)
    with transaction.atomic(database):
        while not versions.update(number=F("number") + 1):
            # On MySQL, `get_or_create` would leave two losers of a race with a shared lock each.
            clause = get_vendor_sql(connections[database]).build_conflict_clause("{number}")
            row = {"id": 1, "number": 0, "format": 0}
            get_statements(RollupVersion).insert_values(tuple(row), [row], clause)
        yield
