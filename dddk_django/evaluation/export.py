"""Converts a stored conversation to a case that expects what happened, without personal details."""

import json
import re
from typing import Any
from urllib.parse import urlsplit

from dddk_django.evaluation.form_data import read_form_values
from dddk_django.evaluation.masking import Masker
from dddk_django.evaluation.observation import index_calls, observe_turns
from dddk_django.evaluation.yaml_format import dump_document
from dddk_django.knowledge.passages import SEARCH_TOOL_NAME
from dddk_django.models import AgentSession, Notice, Turn, turn_data
from dddk_django.models.turn_data import AnswerData, QuestionData, ToolCallData, WaitData
from dddk_django.runs.history.read_tool import read_stored_result
from dddk_django.runs.history.steps import AWAITING_STAFF
from dddk_django.runs.history.window import FACTS_SOURCE
from dddk_django.runs.termination import NOT_RUN, OUTCOME_UNKNOWN
from dddk_django.support.escalation import escalate_to_human
from dddk_django.widget.session_update import is_malformed_turn

HEADER = """\
# Each `expect` describes what the agent did. Change it to what the agent should do.
# Personal details were masked by their format and field name. Check for others before you share it.
"""
_LANGUAGE = re.compile(r", language ([\w-]+)")
_OMITTED_TOOLS = frozenset(
    {SEARCH_TOOL_NAME, read_stored_result.name, escalate_to_human.name}
    | {"present_surface", "ask_user_choice"}
)


def _parse_json(text: str) -> Any:
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return text
    return value if isinstance(value, dict | list) else text


def _get_stable_arguments(call: ToolCallData) -> dict[str, Any]:
    """Return the ids, numbers and flags. A model words its free text differently each time."""
    arguments = _parse_json(call.arguments)
    return {
        name: value
        for name, value in (arguments.items() if isinstance(arguments, dict) else ())
        if isinstance(value, int | float) or (isinstance(value, str) and len(value.split()) == 1)
    }


def _load_turns(session: AgentSession) -> list[Turn]:
    """Return the turns until staff join, after which the visitor no longer writes to the agent."""
    turns = []
    for turn in session.turns.order_by("number"):
        if turn.kind == Turn.Kind.NOTICE and turn.data.get("code") == Notice.JOINED:
            break
        if not is_malformed_turn(turn):
            turns.append(turn)
    return turns


class _CaseBuilder:
    def __init__(self, session: AgentSession) -> None:
        self._session, self._turns, self._masker = session, _load_turns(session), Masker()
        self._calls = index_calls(self._turns)
        self._turns_by_number = {turn.number: turn for turn in self._turns}
        self._results: list[dict[str, Any]] = []
        self._steps: list[tuple[dict[str, Any], list[Turn]]] = []
        self._questions: dict[str | None, QuestionData] = {}
        self._started_ids, self._failed_ids = set[str](), set[str]()
        self._ignored_ids: set[str | None] = set()
        """The calls of delegates and of palette commands, which a case cannot replay."""

    def build_case(self) -> dict[str, Any] | None:
        self._collect_owner_details()
        for turn in self._turns:
            self._add_turn(turn)
        if not self._steps:
            return None
        steps = [self._build_step(action, turns) for action, turns in self._steps]
        session, user_id = self._session, self._session.user_id
        case = {
            "name": f"Conversation {session.pk}",
            "agent": self._steps[0][1][0].agent,
            "user_id": user_id if isinstance(user_id, int | None) else str(user_id),
            "site": session.host,
            "language": _find_language(self._turns),
            "results": [self._mask_entry(entry) for entry in self._results],
            "steps": steps,
        }
        return {key: value for key, value in case.items() if value}

    def _collect_owner_details(self) -> None:
        if (user := self._session.user) is None:
            return
        self._masker.add_detail("name", user.get_username())
        fields = (field for field in user._meta.concrete_fields if field.name != "password")
        values = {field.name: str(field.value_from_object(user) or "") for field in fields}
        self._masker.collect_details(values, is_input=True)

    def _add_turn(self, turn: Turn) -> None:
        action, masker = None, self._masker
        match data := turn.typed_data:
            case turn_data.UserData() if turn.text.strip():
                action = {"say": turn.text}
            case AnswerData(via=via) if via and self._steps:
                action = self._convert_answer(data)
            case turn_data.AssistantData():
                if data.parent_call_id or data.command_title is not None:
                    self._ignored_ids.update(call.id for call in data.calls)
                for call in data.calls:
                    masker.collect_details(_parse_json(call.arguments), is_input=True)
            case turn_data.StartedData():
                self._started_ids.add(data.call_id)
            case QuestionData():
                self._questions[data.call_id] = data
                masker.collect_details(observe_turns([turn], {}).text)
            case turn_data.ToolResultData():
                self._add_result(turn, data)
        masker.collect_details(_parse_json(turn.text))
        if action:
            self._steps.append((action, []))
        if self._steps and not self._is_ignored(data):
            self._steps[-1][1].append(turn)

    def _is_ignored(self, data: turn_data.TurnData) -> bool:
        if isinstance(data, turn_data.AssistantData):
            return data.command_title is not None
        is_pushed = isinstance(data, turn_data.SurfaceData) and not data.call_id
        return is_pushed or getattr(data, "call_id", None) in self._ignored_ids

    def _convert_answer(self, answer: AnswerData) -> dict[str, Any] | None:
        values = read_form_values(answer.html) if answer.html else answer.inputs or {}
        values = {name: _simplify_value(value) for name, value in values.items()}
        self._masker.collect_details(values, is_input=True)
        turn = self._turns_by_number.get(answer.question_turn)
        if turn is None or self._is_ignored(turn.typed_data) or answer.type == "page":
            return None
        if answer.cancelled and answer.value is None and answer.via == "text":
            return None  # The next turn has the message that ended the wait.
        if answer.type == "approval":
            return {"approve": not answer.cancelled}
        if answer.cancelled:
            return {"dismiss": True}
        if answer.type == "form":  # Its rows may have changed, and masking may break a choice.
            return {"submit": values, "ignore_errors": True}
        pick = {} if answer.value is None else {"pick": answer.value}
        return pick | ({"submit": values} if values or not pick else {})

    def _add_result(self, turn: Turn, data: turn_data.ToolResultData) -> None:
        call, question = self._calls.get(data.call_id), self._questions.get(data.call_id)
        if not call or call.name in _OMITTED_TOOLS or call.id in self._ignored_ids:
            return
        if not data.ok:
            self._failed_ids.add(call.id)
        is_approval = bool(question and question.type == "approval")
        is_started = call.id in self._started_ids
        entry: dict[str, Any] = {"tool": call.name}
        if question and question.type == "form":  # The handler gets the visitor's values.
            if not is_started:
                return
        elif question and question.type in ("surface", "choice"):
            return  # The tool must run to show its surface.
        elif arguments := _get_stable_arguments(call):
            entry["arguments"] = arguments
        result = _parse_json(turn.text)
        if is_approval or not data.ok:
            entry["confirm"] = is_approval
        if turn.text == AWAITING_STAFF or not data.ok:
            entry["staff_approval"] = data.ok
        if not data.ok and turn.text not in (NOT_RUN.text, OUTCOME_UNKNOWN.text):
            entry["error"] = result.get("error", turn.text) if isinstance(result, dict) else result
        elif isinstance(result, dict) and result.keys() == {"shown", "note"}:
            return
        elif data.ok and turn.text != AWAITING_STAFF and (not question or is_started):
            entry["result"] = result
        self._results.append(entry)

    def _mask_entry(self, entry: dict[str, Any]) -> dict[str, Any]:
        """A user named "lookup" must not change the name of the tool `lookup_order`."""
        return self._masker.mask_value(entry) | {"tool": entry["tool"]}  # type: ignore[no-any-return]

    def _build_step(self, action: dict[str, Any], turns: list[Turn]) -> dict[str, Any]:
        observed, mask_value = observe_turns(turns, {}), self._masker.mask_value
        calls = [call for call in observed.calls if call.name not in _OMITTED_TOOLS]
        calls = [call for call in calls if call.id not in self._failed_ids]
        arguments = [mask_value(_get_stable_arguments(call)) for call in calls]
        waits = (turn.typed_data for turn in turns if turn.kind == Turn.Kind.WAIT)
        has_own_options = any(isinstance(w, WaitData) and w.type == "choice" for w in waits)
        expect = {
            "tools": [{c.name: a} if a else c.name for c, a in zip(calls, arguments, strict=True)],
            "options": []
            if has_own_options
            else [mask_value(o["value"]) for o in observed.options],
            "sources": [*{urlsplit(c.url).path or c.title: None for c in observed.citations}],
            "wait": "" if observed.wait in ("none", "page") else observed.wait,
        }
        step: dict[str, Any] = mask_value(action)
        step["expect"] = {key: value for key, value in expect.items() if value}
        step["expect"]["handover"] = observed.has_handover
        return step | ({"note": f"Agent: {mask_value(observed.text)}"} if observed.text else {})


def _simplify_value(value: Any) -> Any:
    if isinstance(value, list) and len(value) == 1:
        return value[0]
    return "" if value is None else value


def _find_language(turns: list[Turn]) -> str:
    replies = (turn.typed_data for turn in turns if turn.kind == Turn.Kind.ASSISTANT)
    supplements = [*getattr(reply, "supplements", ()) for reply in replies]
    facts = (_LANGUAGE.search(item.text) for item in supplements if item.source == FACTS_SOURCE)
    return next((match[1] for match in facts if match), "")


def export_case(session: AgentSession) -> str | None:
    """Return the text of a case file, or None if the visitor has sent no message."""
    case = _CaseBuilder(session).build_case()
    return HEADER + dump_document([case]) if case else None
