"""A session as plain data, limited to what its owner was shown."""

import logging
import re
from typing import Any

from django.forms import BoundField
from django.utils.text import camel_case_to_spaces

from dddk_django.conversations.plain_text import convert_html, convert_markdown, resolve_url
from dddk_django.conversations.surfaces import AGENT_PLACEMENTS
from dddk_django.models import AgentSession, Turn, turn_data

MASK = "(private)"
logger = logging.getLogger("dddk_django")
_SECRET_WORD = (
    r"\b(?:pass ?(?:word|code|phrase)|passwort|contraseña|pin|t?otp|cv[vc]2?|csc"
    r"|secret|iban|(?:card|account|cc) (?:number|no)|credit card"
    r"|(?:security|verification|one.time|sms) code)\b"
)
_SECRET_LINE = re.compile(
    rf"^([^:\n]{{0,60}}?{_SECRET_WORD}[^:?\n]{{0,60}}[:?]).+", re.IGNORECASE | re.MULTILINE
)
_ACCOUNT_NUMBER = re.compile(r"\b(?:\d(?:[ -]?\d){12,18}|[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30})\b")


def _mask_if_account_number(match: re.Match[str]) -> str:
    """Apply the checksum of a card number or an IBAN, which keeps most order numbers readable."""
    code = re.sub("[ -]", "", match[0])
    if not code.isdecimal():
        is_valid = int("".join(str(int(char, 36)) for char in code[4:] + code[:4])) % 97 == 1
    else:
        terms = (int(digit) << index % 2 for index, digit in enumerate(reversed(code)))
        is_valid = sum(term // 10 + term % 10 for term in terms) % 10 == 0
    return MASK if is_valid else match[0]


def mask_private_values(text: str) -> str:
    """Mask the secrets in the "label: value" lines of a submitted form."""
    return _ACCOUNT_NUMBER.sub(_mask_if_account_number, _SECRET_LINE.sub(rf"\1 {MASK}", text))


def mask_secret_field(field: BoundField, value: str) -> str:
    """Judge `field` by its name and `autocomplete`, which unlike its label are not translated."""
    names = f"{camel_case_to_spaces(field.name)}/{field.field.widget.attrs.get('autocomplete', '')}"
    return MASK if re.search(_SECRET_WORD, re.sub("[_-]", " ", names)) else value


def mask_answer(turn: Turn) -> str:
    return mask_private_values(turn.get_data(turn_data.AnswerData).masked_text or turn.text)


def _describe_question(turn: Turn, data: turn_data.QuestionData, origin: str | None) -> str:
    if data.type == "form" or data.has_inputs:  # Its HTML may hold prefilled and hidden values.
        return turn.text
    text = convert_html(data.html.replace("><", "> <"), origin)
    text = text if turn.text in text else f"{turn.text}\n{text}"
    return mask_private_values(text) if data.type.endswith("approval") else text


def _describe_turn(
    turn: Turn, data: turn_data.TurnData, is_queued: bool, origin: str | None
) -> tuple[str, str]:
    """Return the role and the text of `turn`. A kind that is not listed here is omitted."""
    match data:
        case turn_data.UserData() | turn_data.FeedbackData():
            return "visitor", turn.text
        case turn_data.QueuedData() if is_queued:
            return "visitor", turn.text
        case turn_data.AssistantData() if origin is not None:
            return "assistant", convert_markdown(turn.text, origin, data.links)
        case turn_data.AssistantData():
            return "assistant", turn.text
        case turn_data.StaffData():
            return "staff", turn.text
        case turn_data.NoticeData():
            return "notice", turn.notice
        case turn_data.PageWaitData() | turn_data.AnswerData(type="page"):
            pass
        case turn_data.QuestionData(revised_turn=None) if data.placement in AGENT_PLACEMENTS:
            return "assistant", _describe_question(turn, data, origin)
        case turn_data.AnswerData():
            return "visitor", mask_answer(turn)
    return "", ""


def _list_attachments(data: turn_data.TurnData) -> list[dict[str, Any]]:
    files = data.attachments if isinstance(data, turn_data.MessageData) else ()
    return [file.model_dump(include={"name", "content_type", "size"}) for file in files]


def _list_sources(data: turn_data.TurnData, origin: str) -> list[dict[str, Any]]:
    citations = data.citations if isinstance(data, turn_data.AssistantData) else ()
    return [
        {"number": item.number, "title": item.title, "url": resolve_url(item.url, origin)}
        for item in citations
    ]


def build_transcript(session: AgentSession, origin: str | None = None) -> list[dict[str, Any]]:
    """With the site's `origin`, replies are plain text, and links are absolute URLs."""
    turns = Turn.objects.filter(session=session.pk or 0).order_by("number")
    queued = AgentSession.objects.filter(pk=session.pk).values_list("queued", flat=True).first()
    entries: list[dict[str, Any]] = []
    for turn in turns.exclude(kind__in=(Turn.Kind.TOOL, Turn.Kind.COMPACTION)):
        try:
            data = turn.typed_data
            role, text = _describe_turn(turn, data, turn.number in (queued or ()), origin)
        except KeyError, TypeError, ValueError:
            logger.exception("Skipping the malformed turn %s of %s.", turn.number, session.pk)
            continue
        files = _list_attachments(data) if role else []
        if (text := text.strip()) or files:
            name = data.staff_name if isinstance(data, turn_data.StaffData) else ""
            entry = {"turn": turn.number, "role": role, "name": name, "text": text}
            entry |= {"attachments": files, "sources": _list_sources(data, origin or "")}
            entries.append(entry | {"created_at": turn.created_at.isoformat()})
    return entries
