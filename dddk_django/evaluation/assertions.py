"""Checks a step's expectations. Each failure says what was expected and what happened."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from dddk_django.evaluation.matching import (
    contains_phrase,
    find_unmatched,
    match_value,
    normalize_text,
)
from dddk_django.evaluation.observation import Observation
from dddk_django.evaluation.schema import Expectations, ExpectedCall
from dddk_django.evaluation.yaml_format import encode_json
from dddk_django.knowledge.passages import SEARCH_TOOL_NAME
from dddk_django.models.turn_data import CitationData

MAX_QUOTE_LENGTH = 400


def quote_text(text: str) -> str:
    text = " ".join(text.split())
    return repr(text if len(text) <= MAX_QUOTE_LENGTH else f"{text[:MAX_QUOTE_LENGTH]}…")


def _describe_call(call: ExpectedCall) -> str:
    return f"{call.tool}({encode_json(call.arguments)})" if call.arguments else call.tool


def check_tools(
    expect: Expectations, observed: Observation, valid_arguments: Mapping[tuple[str, str], Any]
) -> Iterator[str]:
    """A call that was rejected satisfies no item of `tools`, but it does violate `no_tools`."""
    valid_calls, all_calls, descriptions = [], [], []
    for call in observed.calls:
        default: Any = {} if call.name in observed.started_names else None
        arguments = valid_arguments.get((call.name, call.arguments), default)
        all_calls.append({"tool": call.name, "arguments": arguments or {}})
        valid_calls += [] if arguments is None else all_calls[-1:]
        note = " (rejected)" if arguments is None else ""
        descriptions.append(f"{call.name}({call.arguments[:MAX_QUOTE_LENGTH]}){note}")
    actual = f"got {', '.join(descriptions) or 'no call'}"
    if expect.tools == [] and any(call.name != SEARCH_TOOL_NAME for call in observed.calls):
        yield f"tools: expected no call, {actual}"
    expected_calls = expect.tools or []
    for index in find_unmatched([dict(call) for call in expected_calls], valid_calls):
        yield f"tools: expected {_describe_call(expected_calls[index])}, {actual}"
    for forbidden_call in expect.no_tools:
        if any(match_value(dict(forbidden_call), call) for call in all_calls):
            yield f"no_tools: expected no {_describe_call(forbidden_call)}, {actual}"


def check_options(expect: Expectations, observed: Observation) -> Iterator[str]:
    names = {normalize_text(item[key]) for item in observed.options for key in ("value", "label")}
    shown = ", ".join(f"{item['value']} ({item['label']})" for item in observed.options) or "none"
    if expect.options == [] and names:
        yield f"options: expected none, got {shown}"
    for name in expect.options or ():
        if normalize_text(name) not in names:
            yield f"options: expected {name!r}, got {shown}"
    for name in expect.no_options:
        if normalize_text(name) in names:
            yield f"no_options: expected no {name!r}, got {shown}"


def _is_source(name: str, citation: CitationData) -> bool:
    url = urlsplit(citation.url)
    names = (citation.title, citation.url, citation.url.partition("#")[0], url.path)
    return normalize_text(name).rstrip("/") in {normalize_text(n).rstrip("/") for n in names if n}


def check_sources(expect: Expectations, observed: Observation) -> Iterator[str]:
    pages = dict.fromkeys(f"{item.title} ({item.url})" for item in observed.citations)
    cited = ", ".join(pages) or "none"
    if expect.sources == [] and pages:
        yield f"sources: expected none, got {cited}"
    for name in expect.sources or ():
        if not any(_is_source(name, citation) for citation in observed.citations):
            yield f"sources: expected {name!r}, got {cited}"


def check_text(expect: Expectations, observed: Observation) -> Iterator[str]:
    text, actual = observed.text, f"got {quote_text(observed.text)}"
    for phrase in expect.text:
        if not contains_phrase(text, phrase):
            yield f"text: expected {phrase!r}, {actual}"
    for phrase in expect.no_text:
        if contains_phrase(text, phrase):
            yield f"no_text: expected no {phrase!r}, {actual}"
    for pattern in expect.pattern:
        if not pattern.search(text):
            yield f"pattern: expected /{pattern.pattern}/, {actual}"


def check_outcome(expect: Expectations, observed: Observation, has_gap: bool) -> Iterator[str]:
    outcomes = {"wait": observed.wait, "handover": observed.has_handover, "gap": has_gap}
    for key, actual in outcomes.items():
        if (expected := getattr(expect, key)) not in (None, actual):
            comparison = f"expected {expected}, got {actual}".lower()
            yield f"{key}: {comparison}, with the reply {quote_text(observed.text)}"
