"""Derives `counted_at`, `tags` and `labels` of an event from the other events of its session.

An answer is counted at the time of its question, so no period has a pick without its impression.
An answer whose question was deleted, as retention does, is its own impression.
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

from dddk_django.analytics.event_rows import (
    SUBMITTED,
    EventOption,
    EventRow,
    EventTag,
    build_tag,
    clean_label,
)
from dddk_django.models.intents import Intent

LINKED_KINDS = frozenset({Intent.ASKED, Intent.ANSWERED, Intent.KNOWLEDGE_CITED, Intent.FEEDBACK})
"""The kinds whose change affects the annotations of other events in the session."""

get_sort_key = attrgetter("created_at", "id")


def annotate_events(events: Iterable[EventRow]) -> list[EventRow]:
    """Return `events`, annotated. They must include each linked event of their sessions."""
    ordered_events = sorted(events, key=get_sort_key)
    open_questions: dict[Any, EventRow] = {}
    questions: dict[int, EventRow | None] = {}  # By the id of the answer.
    ratings: dict[Any, str] = {}
    for event in ordered_events:
        if event.session is None or event.kind not in LINKED_KINDS:
            continue
        key = (_get_turn_key(event), event.question, event.agent, event.site)
        if event.kind == Intent.ASKED:
            open_questions[key] = event
        elif event.kind == Intent.ANSWERED:
            questions[event.id] = open_questions.pop(key, None)
        elif event.kind == Intent.FEEDBACK and event.answer in (EventTag.UP, EventTag.DOWN):
            ratings[key[0]] = event.answer
    answered_ids = {question.id for question in questions.values() if question}

    def annotate_event(event: EventRow) -> EventRow:
        if event.kind == Intent.ASKED:
            return _annotate_question(event, event.id in answered_ids)
        if event.kind == Intent.ANSWERED:
            return _annotate_answer(event, questions.get(event.id))
        rating = event.kind == Intent.KNOWLEDGE_CITED and ratings.get(_get_turn_key(event))
        if rating or event.tags or event.counted_at:  # A host may have changed the event's kind.
            tags = _join_tags([rating]) if rating else None
            return event._replace(counted_at=None, tags=tags, labels=None)
        return event

    return list(map(annotate_event, ordered_events))


def _get_turn_key(event: EventRow) -> tuple[int | None, str]:
    return event.session, str(event.parse_payload().get("turn"))


def _join_tags(tags: Iterable[str]) -> str:
    return f" {' '.join(tags)} "


def _get_offer_tags(options: Iterable[EventOption]) -> Iterator[str]:
    for option in options:
        yield build_tag(EventTag.OFFERED_VALUE, option.value)
        yield build_tag(EventTag.OFFERED_OPTION, option.identity)


def _annotate_question(event: EventRow, is_answered: bool) -> EventRow:
    options = event.parse_options().values()
    tags = [EventTag.SHOWN, *_get_offer_tags(options)]
    if not is_answered and event.session is not None:  # Without a session, no answer can be found.
        tags.append(EventTag.UNANSWERED)
    shown_options = event.parse_options("label").values()
    labels = "\n".join(dict.fromkeys(option.label for option in (*options, *shown_options)))
    return event._replace(counted_at=event.created_at, tags=_join_tags(tags), labels=labels)


def _annotate_answer(event: EventRow, question: EventRow | None) -> EventRow:
    options, label = (question or event).parse_options(), ""
    tags, offers = [EventTag.ANSWER], dict[str, EventOption]()
    if question is None and event.session is not None:
        tags.append(EventTag.SHOWN)
        offers |= options
    if event.answer:
        label = clean_label(event.parse_payload().get("label"))
        option = options.get(event.answer) or EventOption(event.answer, label)
        if event.answer in options or event.answer != SUBMITTED:
            tags.append(build_tag(EventTag.PICKED_OPTION, option.identity))
            if event.answer not in options and event.session is not None:
                offers[event.answer] = option
        label = option.label if label in ("", option.label) else f"{option.label}\n{label}"
    elif not event.via:
        tags.append(EventTag.UNANSWERED)
    tags += _get_offer_tags(offers.values())
    counted_at = (question or event).created_at
    return event._replace(counted_at=counted_at, tags=_join_tags(tags), labels=label)
