"""The registry of wait types. `DddkConfig.ready` registers the built-in ones."""

from dddk_django.models import Turn
from dddk_django.models.turn_data import QuestionData, WaitData
from dddk_django.runs.waits.base import WaitType

_wait_types: dict[str, type[WaitType]] = {}


def register_wait_type(name: str, wait_type: type[WaitType]) -> None:
    _wait_types[name] = wait_type


def get_wait_type(turn: Turn) -> WaitType:
    """Return the object that validates answers to `turn`, a WAIT or SURFACE turn."""
    data = turn.get_data(QuestionData)
    answer_type = data.answer_type if isinstance(data, WaitData) else None
    return _wait_types[answer_type or data.type](turn, data)
