"""Renders turns for the visitor. A template gets only the values that it may show, never `data`."""

from collections import defaultdict
from functools import partial
from typing import Any

from django.utils.safestring import mark_safe

from dddk_django.models import Notice, Turn, turn_data
from dddk_django.pieces.markdown import render_markdown
from dddk_django.pieces.url_validation import build_link_attributes
from dddk_django.pubsub.events import ToolActivity
from dddk_django.templating import render_to_string
from dddk_django.widget.attachment_rendering import render_attachments
lazy from dddk_django.conversations.office_hours import describe_office_hours

# A surface with any other placement is an announcement, and is not part of the conversation.
CONVERSATION_PLACEMENTS = ("inline", "subtitle", "modal", "dock")


def render_partial(name: str, /, **context: Any) -> str:
    return render_to_string(f"dddk_django/widget/{name}.html", context)


def render_swap(strategy: str, target_id: str, html: str = "") -> str:
    return f'<div hx-swap-oob="{strategy}:#{target_id}">{html}</div>'


def render_activities(*activities: ToolActivity) -> str:
    return "".join(render_partial("step", activity=activity) for activity in activities)


def render_reply_html(text: str, data: turn_data.AssistantData) -> str:
    """Return a reply, followed by the pages that it cites."""
    html = render_markdown(text, data.links)
    markers: dict[tuple[str, str], str] = defaultdict(str)
    for citation in data.citations:
        markers[citation.title or citation.url, citation.url] += f"[{citation.number}]"
    sources = [
        {"markers": numbers, "title": title, "attributes": build_link_attributes(url)}
        for (title, url), numbers in markers.items()
        if title
    ]
    return mark_safe(html + render_partial("sources", sources=sources)) if sources else html


def render_turn(turn: Turn, data: turn_data.TurnData, is_open: bool) -> str:
    """`is_open` is True for a surface that accepts an answer, or a message that is still queued."""
    render = partial(render_partial, id=f"t{turn.number}", attachments=render_attachments(data))
    match data:
        case turn_data.AnswerData(type="page") if turn.text:
            return render("notice", text=turn.text, code="sent")
        case turn_data.PageWaitData() | turn_data.AnswerData(type="page"):
            return ""
        case turn_data.UserData() | turn_data.QueuedData():
            is_queued = turn.kind == Turn.Kind.QUEUED
            if is_open or not is_queued:
                return render("message", text=turn.text, once=turn.once or "", queued=is_queued)
        case turn_data.AssistantData() if turn.text.strip():
            html = render_reply_html(turn.text, data)
            return render("reply", html=html, finished=not (data.calls or data.is_partial))
        case turn_data.ToolResultData() if data.label:
            return render_activities(ToolActivity(data.label, data.ok))
        case turn_data.StaffApprovalWaitData():
            return render("staff_approval", html=mark_safe(data.html))
        case turn_data.QuestionData() if is_open or data.placement in CONVERSATION_PLACEMENTS:
            return render(
                "surface",
                question=turn.text,
                html=mark_safe(data.html),
                in_conversation=data.placement in CONVERSATION_PLACEMENTS,
                placement=data.placement,
                approval=data.type == "approval",
                waited=turn.kind == Turn.Kind.WAIT,
            )
        case turn_data.AnswerData():
            return render(
                "answer",
                answers=str(data.question_turn),
                text=turn.text,
                value="" if data.value is None else str(data.value),
                cancelled=bool(data.cancelled or data.end_reason),
                dismissed=data.via == "gesture",
                approval=data.type == "approval",
                expired=data.end_reason == "expired",
            )
        case turn_data.NoticeData(code=Notice.NOTIFICATION):
            return render("staff", text=turn.text, name="", sent_at=turn.created_at)
        case turn_data.NoticeData(code=Notice.ESCALATED):
            hours = describe_office_hours(turn.created_at)
            return render("escalated", text=turn.notice, hours=hours, is_guest=data.is_for_guest)
        case turn_data.NoticeData() if turn.notice:
            return render("notice", text=turn.notice, code=data.code)
        case turn_data.StaffData():
            return render("staff", text=turn.text, name=data.staff_name, sent_at=turn.created_at)
        case turn_data.FeedbackData():  # The browser applies it once the rated reply is loaded.
            is_positive = "true" if data.is_positive else "false"
            return f'<i hidden data-rates="{data.rated_turn}" data-up="{is_positive}"></i>'
    return ""
