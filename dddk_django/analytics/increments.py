"""The amounts that each intent event adds to each rollup topic."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from dddk_django.analytics.event_rows import EventOption, EventRow, EventTag, build_tag
from dddk_django.models.intents import Intent
from dddk_django.models.rollups import AGENT, KIND, OUTCOME, SITE, TopicPath

type Increment = tuple[TopicPath, Mapping[str, int]]

ONE_EVENT, ONE_IMPRESSION = frozendict(events=1), frozendict(shown=1)
ANSWERS, LLM_CALLS = (KIND, Intent.ANSWERED), (KIND, Intent.LLM_CALL)
CONVERSATIONS = (OUTCOME, "conversations")
CITATIONS = (KIND, Intent.KNOWLEDGE_CITED)
UPVOTES, DOWNVOTES = (KIND, Intent.FEEDBACK, "up"), (KIND, Intent.FEEDBACK, "down")
RUN_END_KINDS = (Intent.RUN_COMPLETED, Intent.RUN_STOPPED)
RATING_MEASURES = frozendict({EventTag.UP: "picked", EventTag.DOWN: "dismissed"})
"""The rollup columns that count the ratings of the replies that cite a page."""
REVIEWER_KEY = "reviewed_by"  # In the payload of a thumbs-down that staff have reviewed.
LATENCY_BUCKET_BOUNDS_MS = (2_000, 5_000, 10_000, 30_000, 60_000, 300_000)
KINDS_GROUPED_BY_ANSWER = frozenset({Intent.RUN_STOPPED, Intent.FEEDBACK, Intent.CONFIRMED})
# Hosts can store any payload. Larger values are invalid, and could overflow a sum.
_MAX_AMOUNT, _MAX_COST = 10**11, 10**6


def get_increments(event: EventRow) -> Iterator[Increment]:
    """`event` has been annotated. Only its own columns are read, so subtraction is exact."""
    kind_path, tags = (KIND, event.kind), frozenset((event.tags or "").split())
    yield (AGENT, event.agent), ONE_EVENT
    if event.site:
        yield (SITE, event.site), ONE_EVENT
    if event.kind in (Intent.ASKED, Intent.ANSWERED):
        yield from _get_impression_increments(event, tags)
    if event.kind == Intent.ANSWERED:
        yield from _get_answer_increments(event, tags)
    elif event.kind == Intent.LLM_CALL:
        yield from _get_llm_call_increments(event)
    else:
        yield kind_path, ONE_EVENT
        yield from _get_detail_increments(event, tags)


def parse_page_key(text: str) -> tuple[str, str]:
    """Return the URL and the title in the text of a cited page's topic."""
    url, _separator, title = text.partition("\n")
    return url, title


def _get_detail_increments(event: EventRow, tags: frozenset[str]) -> Iterator[Increment]:
    kind_path = (KIND, event.kind)
    if event.kind in KINDS_GROUPED_BY_ANSWER:
        yield (*kind_path, event.answer), ONE_EVENT
    elif event.kind == Intent.PALETTE:
        yield (*kind_path, event.question), ONE_EVENT
    elif event.kind == Intent.TOOL_FAILED:
        yield (*kind_path, event.question), ONE_EVENT
        yield (*kind_path, event.question, event.answer), ONE_EVENT
    elif event.kind == Intent.KNOWLEDGE_CITED:
        ratings = {RATING_MEASURES[tag]: 1 for tag in tags}
        yield (*kind_path, f"{event.answer}\n{event.question}"), ONE_EVENT | ratings
    if event.kind in RUN_END_KINDS:
        yield (OUTCOME, "replies"), ONE_EVENT
    elif (*kind_path, event.answer) == DOWNVOTES and REVIEWER_KEY not in event.parse_payload():
        yield (OUTCOME, "unreviewed"), ONE_EVENT


def _get_impression_increments(event: EventRow, tags: frozenset[str]) -> Iterator[Increment]:
    """Count impressions on the answer topics, so that one row has both impressions and picks."""
    if amounts := {name: 1 for name in (EventTag.SHOWN, EventTag.UNANSWERED) if name in tags}:
        yield ANSWERS, amounts
        yield (*ANSWERS, event.question), amounts
    options = event.parse_options() if EventTag.SHOWN in tags else {}
    if event.kind == Intent.ANSWERED and build_tag(EventTag.OFFERED_VALUE, event.answer) in tags:
        options.setdefault(event.answer, event.get_picked_option())
    for option in options.values():
        yield from _get_option_increments(event, option, ONE_IMPRESSION)


def _get_answer_increments(event: EventRow, tags: frozenset[str]) -> Iterator[Increment]:
    amounts = {"events": 1}
    if event.answer or event.via:
        outcome = "picked" if event.answer else "dismissed"
        amounts |= {outcome: 1, **_get_latency_amounts(event.latency_ms)}
        if event.via in ("gesture", "text"):
            yield (OUTCOME, f"{outcome}-{event.via}"), ONE_EVENT
        if event.latency_ms is not None:
            bucket = bisect_right(LATENCY_BUCKET_BOUNDS_MS, event.latency_ms)
            yield (OUTCOME, f"time-{bucket}"), ONE_EVENT
    else:
        yield (OUTCOME, "ended"), ONE_EVENT
    yield ANSWERS, amounts
    yield (*ANSWERS, event.question), amounts
    if event.answer:
        option = event.get_picked_option()
        is_option = build_tag(EventTag.PICKED_OPTION, option.identity) in tags
        yield from _get_option_increments(event, option, ONE_EVENT, is_option=is_option)


def _get_option_increments(
    event: EventRow, option: EventOption, amounts: Mapping[str, int], *, is_option: bool = True
) -> Iterator[Increment]:
    """Count `option` in its question and, unless it is a form's submission, in all questions."""
    for path in ((*ANSWERS, event.question, option.value), *[option.path] * is_option):
        yield path, amounts
        yield from _get_label_increments(path, option.label, event.site)


def _get_label_increments(option_path: TopicPath, label: str, site: str) -> Iterator[Increment]:
    """Count `label` as a topic, so that it is deleted with the last session that used it."""
    if label and label != option_path[-1]:
        yield (*option_path, label), ONE_EVENT
        if site:  # The same value may name another product on another site.
            yield (*option_path, SITE, site, label), ONE_EVENT


def _get_llm_call_increments(event: EventRow) -> Iterator[Increment]:
    payload, amounts = event.parse_payload(), {"events": 1} | _get_latency_amounts(event.latency_ms)
    with suppress(InvalidOperation):
        if 0 <= (cost := Decimal(str(payload.get("cost")))) < _MAX_COST:
            amounts |= {"priced": 1, "nanocost": round(cost.scaleb(9))}
    for name in ("input_tokens", "output_tokens", "cached_tokens"):
        if isinstance(token_count := payload.get(name), int) and 0 <= token_count < _MAX_AMOUNT:
            amounts[name] = token_count
    model = payload.get("model")
    yield LLM_CALLS, amounts
    yield (*LLM_CALLS, model if isinstance(model, str) else ""), amounts
    if payload.get("cost") is None:
        yield (OUTCOME, "llm-unpriced"), ONE_EVENT
    if payload.get("ok") is False:
        yield (OUTCOME, "llm-failed"), ONE_EVENT


def _get_latency_amounts(latency_ms: int | None) -> dict[str, int]:
    return {} if latency_ms is None else {"timed": 1, "latency_ms": min(latency_ms, _MAX_AMOUNT)}
