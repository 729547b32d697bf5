"""Text that accompanies a visitor's message. It is stored, so that later requests repeat it."""

from collections.abc import Awaitable, Callable, Sequence

from dddk_django.concurrency.executors import Executors
from dddk_django.context import AgentContext
from dddk_django.models.turn_data import AssistantData, SupplementData, UserData
from dddk_django.runs.history.steps import TurnRecord

type SupplementSource = Callable[[AgentContext, str, Executors], Awaitable[SupplementData | None]]
supplement_sources: dict[str, SupplementSource] = {}
"""Each function is awaited with a visitor's message, before the first model call for it."""


def get_supplements(turns: Sequence[TurnRecord], source: str) -> list[SupplementData]:
    """Return the supplements from `source` in `turns`, oldest first, including pending ones."""
    supplements: list[SupplementData] = []
    for turn in turns:
        if isinstance(data := turn.typed_data, AssistantData):
            supplements += data.supplements
        elif isinstance(data, SupplementData):
            supplements.append(data)
    return [supplement for supplement in supplements if supplement.source == source]


def get_unanswered_text(turns: Sequence[TurnRecord]) -> str:
    """Return the visitor's messages since the agent or staff last wrote."""
    texts = []
    for turn in reversed(turns):
        if turn.kind in ("assistant", "staff"):
            break
        if isinstance(turn.typed_data, UserData):
            texts.append(turn.text)
    return "\n\n".join(reversed(texts))
