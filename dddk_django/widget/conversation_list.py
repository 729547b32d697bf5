"""Renders an owner's list of conversations, and one conversation as a text file."""

from datetime import datetime

from django.db.models import Case, F, Q, QuerySet, When
from django.utils import formats, timezone
from django.utils.translation import gettext as _

from dddk_django.conversations.plain_text import convert_markdown
from dddk_django.conversations.transcript import build_transcript
from dddk_django.models import AgentSession, Turn
from dddk_django.widget.ticket import Ticket
from dddk_django.widget.turn_rendering import render_partial

PAGE_SIZE, PREVIEW_LENGTH = 30, 160


def render_conversation_list(
    sessions: QuerySet[AgentSession], shown_id: int | None, offset: int, ticket: Ticket
) -> str:
    """Render one page of `sessions`: the unread ones, and then the others, the latest first."""
    is_read = Case(When(last_reply_turn__gt=F("read_turn"), then=0), default=1)
    sessions = sessions.exclude(title="", last_reply_turn=0).order_by(is_read, "-updated_at", "-pk")
    page = list(sessions[offset : offset + PAGE_SIZE + 1])
    previews = _load_previews(page)
    rows = [
        {
            "id": str(session.pk),
            "title": session.title,
            "preview": previews.get(session.pk, ""),
            "updated_at": session.updated_at,
            "is_unread": session.has_unread,
            "is_shown": session.pk == shown_id,
            "has_open_case": bool(session.escalated_at or session.staff_id),
        }
        for session in page[:PAGE_SIZE]
    ]
    next_offset = str(offset + PAGE_SIZE) if len(page) > PAGE_SIZE else ""
    return render_partial(
        "conversations", rows=rows, next_offset=next_offset, ticket=ticket.to_signed_string()
    )


def _load_previews(sessions: list[AgentSession]) -> dict[int, str]:
    """Return the start of each session's last reply, by session id."""
    condition, previews = Q(pk__in=[]), {}
    for session in sessions:
        condition |= Q(session=session.pk, number=session.last_reply_turn)
    for turn in Turn.objects.filter(condition):
        text = turn.notice if turn.kind == Turn.Kind.NOTICE else turn.text[: 4 * PREVIEW_LENGTH]
        if turn.kind == Turn.Kind.ASSISTANT:
            text = convert_markdown(text)
        text = text or ", ".join(file["name"] for file in turn.data.get("attachments", ()))
        previews[turn.session_id] = " ".join(text.split())[:PREVIEW_LENGTH]
    return previews


def render_transcript_file(session: AgentSession, origin: str) -> str:
    """A message's lines are indented, so that none of them can pass for another's heading."""
    names = {"visitor": _("You"), "assistant": _("AI assistant"), "staff": _("Our team")}
    blocks = [f"{_('Conversation')} ({timezone.get_current_timezone_name()})"]
    for entry in build_transcript(session, origin):
        time = datetime.fromisoformat(entry["created_at"])
        time = timezone.localtime(time) if timezone.is_aware(time) else time
        name = entry["name"] or names.get(entry["role"], "")
        heading = f"[{formats.date_format(time, 'SHORT_DATETIME_FORMAT')}] {name}".rstrip()
        files = (f"📎 {file['name']}" for file in entry["attachments"])
        sources = ("[{number}] {title} {url}".format_map(item) for item in entry["sources"])
        lines = "\n".join([entry["text"], *sources, *files]).strip().splitlines()
        blocks.append("\n    ".join([heading, *map(str.rstrip, lines)]))
    return "\n\n".join(blocks) + "\n"
