"""Builds the template context of a transcript: the visitor's view, plus model and tool calls."""

import json
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from django.contrib.auth import get_user_model
from django.utils.translation import gettext as _
from django.utils.translation import pgettext

from dddk_django.admin.formatting import format_cost, format_duration, format_number
from dddk_django.models import AgentSession, Intent, Notice, Turn, turn_data
from dddk_django.runs.links import KNOWLEDGE_SOURCE
from dddk_django.widget.attachment_rendering import build_attachment_rows
from dddk_django.widget.session_update import is_malformed_turn
from dddk_django.widget.turn_rendering import render_reply_html
lazy from dddk_django.knowledge.passages import parse_passages

PAGE_SIZE = 200


def load_entries(session: AgentSession, after: int, last: int) -> list[dict[str, Any]]:
    """Return an entry for each visible turn with `after` < number <= `last`."""
    turns = session.turns.filter(number__gt=after, number__lte=last).order_by("number")
    page = [_parse_or_none(turn) for turn in turns]
    latest_ratings = {d.rated_turn: d for d in page if isinstance(d, turn_data.FeedbackData)}
    arguments = _get_arguments_by_call_id(page)
    if any(isinstance(d, turn_data.ToolResultData) and d.call_id not in arguments for d in page):
        earlier = session.turns.filter(kind=Turn.Kind.ASSISTANT, number__lte=after)
        replies = reversed(earlier.order_by("-number")[:20])
        arguments = _get_arguments_by_call_id(_parse_or_none(turn) for turn in replies)
    # The visitor saw at most a first name. Staff also see the account that wrote a reply.
    user_ids = {data.user_id for data in page if isinstance(data, turn_data.StaffData)} - {""}
    users = {str(user.pk): user for user in get_user_model()._base_manager.filter(pk__in=user_ids)}
    entries = []
    for turn, data in zip(turns, page, strict=True):
        entry: dict[str, Any] = {"turn": turn, "data": data, "files": build_attachment_rows(data)}
        match data:
            case turn_data.StartedData() | turn_data.UserData(queued_turn=int()):
                continue
            case turn_data.NoticeData(code=Notice.FOLLOW_UP):
                continue
            case turn_data.NoticeData(decision=decision) if decision:
                entry["approval"] = session.staff_approvals.filter(
                    turn_number=decision.wait_turn
                ).first()
            case turn_data.FeedbackData() if not turn.text:  # A comment is never replaced.
                if data is not latest_ratings[data.rated_turn]:
                    continue
            case turn_data.AssistantData():
                arguments |= _get_arguments_by_call_id([data])  # Some providers reuse call ids.
                entry["html"] = render_reply_html(turn.text, data)
                for supplement in data.supplements:
                    if supplement.source == KNOWLEDGE_SOURCE:
                        entry |= {"has_search": True, "passages": parse_passages(supplement.text)}
                entry["usage"] = _describe_model_call(data.usage) if data.usage else []
            case turn_data.CompactionData():
                entry["usage"] = _describe_model_call(data.usage) if data.usage else []
            case turn_data.ToolResultData():
                entry["arguments"] = _indent_json(arguments.get(data.call_id, ""))
                entry["result"] = _indent_json(turn.text)
                entry["duration"] = format_duration(data.duration_ms)
            case turn_data.AnswerData():
                entry["inputs"] = list((data.inputs or {}).items())
            case turn_data.StaffData():
                entry["author"] = users.get(data.user_id)
        entries.append(entry)
    return entries


def _parse_or_none(turn: Turn) -> turn_data.TurnData | None:
    """Return None for a malformed turn or an unknown notice, of which only the text is shown."""
    data = None if is_malformed_turn(turn) else turn.typed_data
    return None if isinstance(data, turn_data.NoticeData) and data.code not in Notice else data


def _get_arguments_by_call_id(page: Iterable[turn_data.TurnData | None]) -> dict[str, str]:
    replies = (data for data in page if isinstance(data, turn_data.AssistantData))
    return {call.id: call.arguments for reply in replies for call in reply.calls}


def _indent_json(text: str) -> str:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return text
    return json.dumps(value, indent=2, ensure_ascii=False)


def _describe_model_call(usage: dict[str, Any]) -> list[tuple[str, str]]:
    tokens = {
        _("Input tokens"): usage.get("input_tokens"),
        _("Cached tokens"): usage.get("cached_tokens"),
        _("Tokens written to the cache"): usage.get("cache_write_tokens"),
        _("Output tokens"): usage.get("output_tokens"),
        _("Thinking tokens"): usage.get("thinking_tokens"),
    }
    prefix = "≈ " if usage.get("estimated") else ""
    rows = [
        (pgettext("language model", "Model"), usage.get("model", "")),
        *((label, prefix + format_number(count)) for label, count in tokens.items() if count),
        (_("Time to first token"), format_duration(usage.get("first_token_ms"))),
        (_("Time in all"), format_duration(usage.get("ms"))),
    ]
    if usage.get("cost") is not None:
        rows.append((_("Cost"), prefix + format_cost(Decimal(usage["cost"]))))
    return rows


def get_usage_totals(session: AgentSession) -> list[tuple[str, str]]:
    """Sum the intent events, which include model calls that failed before storing a turn."""
    # Given `kind=`, SQLite may use that index and scan the calls of every session.
    events = session.intents.values_list("kind", "payload")
    calls = [payload for kind, payload in events if kind == Intent.LLM_CALL]
    tokens = sum(call.get(key) or 0 for call in calls for key in ("input_tokens", "output_tokens"))
    rows = [(_("Model calls"), format_number(len(calls))), (_("Tokens"), format_number(tokens))]
    if costs := [Decimal(call["cost"]) for call in calls if call.get("cost") is not None]:
        rows.append((_("Cost"), format_cost(sum(costs, Decimal()))))
    return rows
