"""What the agent did in one step, as read from the turns and events that the step added."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bs4 import BeautifulSoup

from dddk_django.models import Turn, turn_data
from dddk_django.models.turn_data import CitationData, ToolCallData
from dddk_django.support.escalation import escalate_to_human

_CITATION_LINK = re.compile(r" ?\[\[\d+\]\]\([^\s)]*\)")


@dataclass(slots=True)
class Observation:
    calls: list[ToolCallData] = field(default_factory=list)
    """The calls that the model made, and those that an answer allowed to run."""
    started_names: set[str] = field(default_factory=set)
    """The tools that an answer allowed to run."""
    options: list[dict[str, Any]] = field(default_factory=list)
    citations: list[CitationData] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    wait: str = "none"

    @property
    def text(self) -> str:
        """All that the visitor read: replies, questions and cards."""
        return "\n".join(filter(None, self.texts))

    @property
    def has_handover(self) -> bool:
        return any(call.name == escalate_to_human.name for call in self.calls)


def index_calls(turns: Sequence[Turn]) -> dict[str, ToolCallData]:
    replies = (turn.typed_data for turn in turns if turn.kind == Turn.Kind.ASSISTANT)
    return {c.id: c for r in replies if isinstance(r, turn_data.AssistantData) for c in r.calls}


def observe_turns(turns: Sequence[Turn], calls_by_id: Mapping[str, ToolCallData]) -> Observation:
    observation, calls = Observation(), dict[str, ToolCallData]()
    for turn in turns:
        match data := turn.typed_data:
            case turn_data.AssistantData(parent_call_id=None):
                calls |= {call.id: call for call in data.calls}
                observation.citations += data.citations
                observation.texts.append(_CITATION_LINK.sub("", turn.text))
            case turn_data.StartedData(call_id=call_id) if call_id in calls_by_id:
                calls[call_id] = calls_by_id[call_id]
                observation.started_names.add(calls[call_id].name)
            case turn_data.QuestionData() if data.type != "page":
                words = BeautifulSoup(data.html, "html.parser").get_text(" ").split()
                observation.texts.append(" ".join(words))
                observation.options += [] if data.type == "approval" else data.options
                if isinstance(data, turn_data.WaitData):
                    kind = "form" if data.has_inputs else "choice"
                    observation.wait = kind if data.type in ("surface", "choice") else data.type
    observation.calls = list(calls.values())
    return observation
