"""Stores surfaces, including those that the host presents outside a run."""

from typing import Any

from django.http import HttpRequest
from django.utils import timezone, translation
from django.utils.crypto import get_random_string
from django.utils.html import format_html
from django.utils.safestring import SafeString

from dddk_django.context import AgentContext
from dddk_django.conversations import questions
from dddk_django.conversations.log import SessionChange, write_session
from dddk_django.conversations.questions import Question
from dddk_django.errors import SurfaceError
from dddk_django.host.owner import call_with_owner_request
from dddk_django.models import AgentSession, Turn
from dddk_django.pieces import ResolvedSurface, get_catalog

AGENT_PLACEMENTS = ("subtitle", "modal", "dock", "inline")
PLACEMENTS = (*AGENT_PLACEMENTS, "banner", "toast", "fab", "indicator", "palette")
REVISION_FIELD = "dddk-revision"


def generate_id_prefix() -> str:
    """Return a prefix that makes a surface's element ids unique on the page."""
    return f"s{get_random_string(8)}"


def render_revision_field(index: int) -> SafeString:
    """Return the input by which a pick identifies the rendering that the visitor saw."""
    return format_html('<input type="hidden" name="{}" value="{}">', REVISION_FIELD, str(index))


def get_rendering_locale() -> dict[str, str]:
    language = translation.get_language() or ""
    return {"language": language, "time_zone": timezone.get_current_timezone_name()}


def build_surface_question(surface: ResolvedSurface, placement: str) -> Question:
    prefix = generate_id_prefix()
    data: dict[str, Any] = {
        "placement": placement,
        "prefix": prefix,
        "html": str(surface.render(prefix)),
        "surface": surface.json,
        "options": surface.serialize_options(),
        "interactive": surface.is_interactive,
        "inputs": surface.has_inputs,
    }
    if surface.is_interactive and surface.has_instances:
        data |= {"html": data["html"] + render_revision_field(0), **get_rendering_locale()}
    return Question("surface", surface.question, data)


def close_pinned_surface(change: SessionChange, placement: str) -> None:
    if turn_number := change.session.pinned.get(placement):
        questions.append_answer(change, change.get_turn(turn_number), questions.CLOSED_ANSWER)


def append_surface(change: SessionChange, question: Question, **data: Any) -> Turn:
    """Append a SURFACE turn. If it stays open, it replaces the open surface in its placement."""
    placement = question.data["placement"]
    if stays_open := placement != "inline" or question.data["interactive"]:
        close_pinned_surface(change, placement)
    turn = questions.append_question(change, Turn.Kind.SURFACE, question, **data)
    if stays_open:
        change.session.pinned = {**change.session.pinned, placement: turn.number}
    return turn


def present_to_session(session: AgentSession, surface: Any, placement: str) -> Turn:
    if placement not in PLACEMENTS:
        raise SurfaceError(f"No placement is named {placement!r}. Use: {', '.join(PLACEMENTS)}.")

    def render_surface(request: HttpRequest | None) -> Question:
        ctx = AgentContext(user=session.acting_user, request=request, agent_session=session)
        return build_surface_question(get_catalog().resolve(surface, ctx), placement)

    question = call_with_owner_request(render_surface, session)

    def store_surface(change: SessionChange) -> Turn:
        if change.session.closed_at:
            raise SurfaceError(
                "This session is closed, so it cannot show a surface. Get the open session from"
                " AgentSession.objects.named() or for_request()."
            )
        return append_surface(change, question)

    return write_session(session, store_surface)[1]
