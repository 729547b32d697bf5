"""Display labels for the codes and option values in intent events."""

from collections.abc import Collection, Iterable
from itertools import batched

from django.db import router
from django.db.models import OuterRef, Subquery
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from dddk_django.analytics.event_rows import EventOption
from dddk_django.models import Intent
from dddk_django.models.intents import MAX_QUERY_IDS
from dddk_django.models.rollups import SITE, Topic, TopicPath, get_topic_key

ANSWER_LABELS = {
    Intent.ANSWERED: {"submitted": _("Submitted")},
    Intent.CONFIRMED: {
        "approved": pgettext_lazy("approval", "Approved"),
        "declined": pgettext_lazy("approval", "Declined"),
        "expired": pgettext_lazy("approval", "Expired"),
    },
    Intent.RUN_STOPPED: {
        "stopped": _("Stopped by the visitor"),
        "failed": pgettext_lazy("reply", "Failed"),
        "interrupted": pgettext_lazy("reply", "Interrupted"),
        "user_budget": _("User's token budget reached"),
        "guest_budget": _("Guest token budget reached"),
        "taken_over": pgettext_lazy("reply", "Taken over"),
        "closed": _("Conversation closed"),
    },
    Intent.TOOL_FAILED: {
        "unknown": _("No such tool"),
        "arguments": _("Bad arguments"),
        "denied": pgettext_lazy("tool call", "Not allowed"),
        "not_found": pgettext_lazy("tool call", "Nothing found"),
        "error": _("Refused by the tool"),
        "timeout": pgettext_lazy("tool call", "Timed out"),
        "exception": _("Unexpected error"),
    },
    Intent.FEEDBACK: {"up": _("Helpful"), "down": _("Not helpful")},
}


def get_answer_label(kind: str, answer: str) -> str:
    """Return the translated label of `answer`, or `answer` itself if it is a host's code."""
    return str(ANSWER_LABELS.get(kind, {}).get(answer, answer))


def get_option_names(
    option_paths: Collection[TopicPath], sites: Collection[str] | None
) -> dict[TopicPath, EventOption]:
    """Return the value and the label to display for each child of `OPTIONS`."""
    labels, values = get_option_labels(option_paths, sites), {}
    for path in option_paths:
        value = path[-1].removesuffix(f"\n{labels.get(path)}")
        values[path] = EventOption(value, labels.get(path, value))
    return values


def get_option_labels(
    option_paths: Iterable[TopicPath], sites: Collection[str] | None = None
) -> dict[TopicPath, str]:
    """Return the most frequent label of each option that has one on `sites` (default: all)."""
    topics = Topic.objects.using(router.db_for_write(Topic))  # A replica may lag.
    if sites is not None:
        parents = {get_topic_key((*p, SITE, site)): p for p in option_paths for site in sites}
        labels = [
            row
            for keys in batched(parents, MAX_QUERY_IDS, strict=False)
            for row in topics.filter(parent__in=keys).values_list("events", "parent", "text")
        ]
        return {parents[key]: label for _count, key, label in sorted(labels)}
    paths = {get_topic_key(path): path for path in option_paths}
    top_label = topics.filter(parent=OuterRef("pk")).order_by("-events").values("text")[:1]
    rows = topics.filter(pk__in=paths).values_list("pk", Subquery(top_label))
    return {paths[key]: label for key, label in rows if label}
