"""An intent event as aggregation reads it, and the options that it names."""

import re
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast
from pydantic_core import from_json

from dddk_django.models.intents import IntentEvent
from dddk_django.models.rollups import OPTIONS, TopicPath, get_child_key

SUBMITTED = "submitted"
# Values that many unrelated options share: a primary key, a letter, "option_2".
_AMBIGUOUS_VALUE = re.compile(r"\d+|((option|opt|choice)[ _-]?)?(\d+|[a-z])", re.IGNORECASE)


class EventTag:
    """The words in `IntentEvent.tags`. Rollups and lists both derive from them, so they agree."""

    SHOWN = "shown"  # The one event that counts the question's impression.
    ANSWER = "answer"
    UNANSWERED = "unanswered"
    # The rating of the reply that cites a page.
    UP = "up"
    DOWN = "down"
    # Prefixes for `build_tag`.
    OFFERED_VALUE = "v"
    OFFERED_OPTION = "o"
    PICKED_OPTION = "p"


def build_tag(prefix: str, text: str) -> str:
    return f"{prefix}{get_child_key(0, text) % 2**64:x}"


class EventOption(NamedTuple):
    value: str
    label: str

    @property
    def identity(self) -> str:
        """The text that equals for one option in every question: its value, if that is specific."""
        is_ambiguous = _AMBIGUOUS_VALUE.fullmatch(self.value) and self.label not in ("", self.value)
        return f"{self.value}\n{self.label}" if is_ambiguous else self.value

    @property
    def path(self) -> TopicPath:
        return *OPTIONS, self.identity


class EventRow(NamedTuple):
    id: int
    kind: str
    session: int | None
    agent: str
    site: str
    question: str
    answer: str
    via: str
    latency_ms: int | None
    created_at: datetime
    tallied: int
    counted_at: datetime | None
    tags: str | None
    labels: str | None
    payload_json: str

    def parse_payload(self) -> dict[str, Any]:
        try:
            payload = from_json(self.payload_json)
        except ValueError:
            return {}
        return payload if isinstance(payload, dict) else {}

    def parse_options(self, label_key: str = "default_label") -> dict[str, EventOption]:
        """Return the options by value. Each has the label under `label_key`, else under "label"."""
        items = self.parse_payload().get("options")
        options = (
            EventOption(str(item["value"]), clean_label(item.get(label_key, item.get("label"))))
            for item in (items if isinstance(items, list) else ())
            if isinstance(item, dict) and "value" in item
        )
        return {option.value: option for option in options}

    def get_picked_option(self) -> EventOption:
        return EventOption(self.answer, (self.labels or "").partition("\n")[0])


def clean_label(label: Any) -> str:
    return " ".join(label.replace("\x00", "").split()) if isinstance(label, str) else ""


def load_rows(events: QuerySet[IntentEvent]) -> list[EventRow]:
    rows = events.values_list(*EventRow._fields[:-1], Cast("payload", TextField()))
    return list(map(EventRow._make, rows))


def get_unguarded_events(database: str) -> QuerySet[IntentEvent]:
    """Return a plain queryset, whose writes do not call `subtract_from_rollups`."""
    return QuerySet(IntentEvent, using=database)
