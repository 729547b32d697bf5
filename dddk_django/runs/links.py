"""Decides which off-site addresses in a model's output may be links."""

import json
import re
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from dddk_django.models.turn_data import AssistantData, StaffData
from dddk_django.pieces.markdown import find_external_links
from dddk_django.pieces.url_validation import is_external_url
from dddk_django.runs.history.steps import ModelStep, TurnRecord, group_into_steps
from dddk_django.runs.history.supplements import get_supplements

KNOWLEDGE_SOURCE = "knowledge"
MAX_CHECKED_LINKS = 500
MAX_PHONE_NUMBER_LENGTH = 30
_SCHEME = re.compile(r"(?:https?:)?//|mailto:|tel:", re.IGNORECASE)
_ADDRESS_START = re.compile(r"(?<![A-Za-z0-9_.@/=%-])|(?<=//)|(?<=\\[nt])")
_ADDRESS_END = re.compile(r"/?[.,;:!?*_\]]*(?:[\s\"'<>\\`)|\u3000-\uffff]|$)")
_PHONE_SEPARATOR = re.compile(r"[ ().\u00a0-]")


def _has_address(text: str, address: str) -> bool:
    """Return True if `address` is in `text`, and not only as a part of a longer one."""
    start = -1
    while address and (start := text.find(address, start + 1)) >= 0:
        if _ADDRESS_START.match(text, start) and _ADDRESS_END.match(text, start + len(address)):
            return True
    return False


def _has_phone_number(text: str, number: str) -> bool:
    """Return True if `number` is in `text` with any separators, and not inside a longer code."""
    characters = _PHONE_SEPARATOR.sub("", number)
    if not 2 < len(characters) <= MAX_PHONE_NUMBER_LENGTH:
        return False
    pattern = f"{_PHONE_SEPARATOR.pattern}{{0,3}}".join(map(re.escape, characters))
    return bool(re.search(rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt])){pattern}(?![A-Za-z0-9])", text))


class LinkPolicy:
    """Trusts the text that the host wrote, and not that of the model or the visitor."""

    def __init__(self, prompt: str = "", turns: Sequence[TurnRecord] = (), host: str = "") -> None:
        self._prompt, self._turns, self._host = prompt, turns, host.lower()
        self._verdicts: dict[str, bool] = {}

    def find_allowed_links(self, markdown: str) -> list[str]:
        return list(filter(self.is_allowed, find_external_links(markdown)))

    def is_allowed(self, url: str) -> bool:
        if url not in self._verdicts and len(self._verdicts) < MAX_CHECKED_LINKS:
            self._verdicts[url] = self._check_url(url)
        return self._verdicts.get(url, False)

    def _check_url(self, url: str) -> bool:
        address = _SCHEME.sub("", url, count=1).rstrip("/")
        if self._host and "//" in url[:8] and re.split("[/?#]", address)[0].lower() == self._host:
            return True
        if url.lower().startswith("tel:"):
            return any(
                _has_phone_number(text, address) and not _has_phone_number(arguments, address)
                for text, arguments in self._trusted_texts
            )
        # A tool that repeats its arguments does not vouch for them.
        return any(
            _has_address(text, address) and address.casefold() not in arguments
            for text, arguments in self._trusted_texts
        )

    @cached_property
    def _trusted_texts(self) -> list[tuple[str, str]]:
        """Each text, with the arguments of the tool call that returned it."""
        return [(self._prompt, ""), *self._iterate_history()]

    def _iterate_history(self) -> Iterator[tuple[str, str]]:
        replies = (turn.typed_data for turn in self._turns)
        delegations = {data.parent_call_id for data in replies if isinstance(data, AssistantData)}
        for supplement in get_supplements(self._turns, KNOWLEDGE_SOURCE):
            yield supplement.text, ""
        for item in group_into_steps(self._turns):
            if not isinstance(item, ModelStep):
                if isinstance(item.typed_data, StaffData):
                    yield item.text, ""
                continue
            for call in item.calls:
                # A delegate's answer is a model's text, and a wait's answer is the visitor's.
                result = item.results.get(call.id)
                if result and not result.answer and call.id not in delegations:
                    yield result.text, f"{call.name} {_decode_escapes(call.arguments)}".casefold()


def _decode_escapes(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), ensure_ascii=False)
    except ValueError, RecursionError:
        return arguments


active_link_policy = ContextVar[LinkPolicy]("dddk_link_policy")
"""The policy of the run's latest model call, for the tools that the call requested."""


def restrict_surface_links(node: Any) -> bool:
    """Set `allowed_links` on the pieces of a model's surface. Return True if any has changed."""
    if isinstance(node, list):
        return any([restrict_surface_links(item) for item in node])  # noqa: C419
    if not isinstance(node, dict):
        return False
    urls = find_external_links(node["text"]) if node.get("kind") == "Markdown" else []
    if node.get("kind") == "Link" and is_external_url(node["href"]):
        urls = [node["href"]]
    allowed = list(filter((active_link_policy.get(None) or LinkPolicy()).is_allowed, urls))
    if allowed != urls:
        node["allowed_links"] = allowed
    return restrict_surface_links(list(node.values())) or allowed != urls
