"""Assembles tool calls from streamed fragments whose indexes, ids and names are unreliable."""

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from pydantic_core import from_json, to_json

from dddk_django.errors import LLMError
from dddk_django.llm.wire.text_filters import SurrogateJoiner, repair_unicode
from dddk_django.text import make_storable

MAX_CALLS = 256


def is_json_object(text: str) -> bool:
    try:
        return isinstance(from_json(text, allow_inf_nan=False), dict)
    except ValueError, TypeError:
        return False


def serialize_arguments(arguments: Any) -> str:
    """Return `arguments` as text. Some servers send a JSON value instead of a string."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    return to_json(make_storable(arguments)).decode()


@dataclass(slots=True)
class PartialCall:
    index: Any = None
    id: str = ""
    name: str = ""
    fragments: list[str] = field(default_factory=list)
    echo: dict[str, Any] = field(default_factory=dict)
    is_name_repeated: bool = False
    """True if the last fragment had a name and no arguments, which may start another call."""
    emitted_fragment_count: int | None = None
    surrogate_joiner: SurrogateJoiner = field(default_factory=SurrogateJoiner)

    @property
    def is_complete(self) -> bool:
        ends_object = bool(self.fragments) and self.fragments[-1].rstrip().endswith("}")
        return ends_object and is_json_object("".join(self.fragments))

    def build_arguments(self) -> str:
        """Join the fragments, repairing a "{}" placeholder and resent or cumulative fragments."""
        fragments = self.fragments
        text = repair_unicode("".join(fragments))
        if len(fragments) < 2 or is_json_object(text):
            return text if text.strip() else "{}"
        candidates = [text.removeprefix("{}"), text.removesuffix("{}")]
        is_resent = "".join(fragments[:-1]) == fragments[-1]
        if is_resent or all(later.startswith(earlier) for earlier, later in pairwise(fragments)):
            candidates.append(repair_unicode(fragments[-1]))
        return next(filter(is_json_object, candidates), text if text.strip() else "{}")


class CallAssembler(list[PartialCall]):
    def __init__(self, tool_names: Collection[str]) -> None:
        self.tool_names = tool_names

    def start_call(self, index: Any = None) -> PartialCall:
        if len(self) == MAX_CALLS:
            raise LLMError(f"The reply has more than {MAX_CALLS} tool calls.")
        self.append(PartialCall(index))
        return self[-1]

    def add_fragment(self, index: Any, call_id: str, name: str, arguments: str) -> PartialCall:
        """Add a fragment to the call that it continues, or to a new call, and return that call."""
        call = self._find_call(index, call_id, name)
        if call is None:
            call = self.start_call(index)
        elif self._is_name_continuation(call, name):
            call.name = name if name.startswith(call.name) else call.name + name
        elif _is_new_call(call, call_id, name, arguments):
            name = name or call.name
            call = self.start_call(index)
        call.is_name_repeated = bool(name and call.fragments and not arguments)
        call.id, call.name = call.id or call_id, call.name or name
        if arguments:
            call.fragments.append(arguments)
        return call

    def _find_call(self, index: Any, call_id: str, name: str) -> PartialCall | None:
        by_index = [call for call in self if index is None or call.index == index]
        if by_index:
            by_id = [call for call in by_index if call_id and call.id == call_id]
            return (by_id or by_index)[-1]
        if name:
            return None
        # A new index with no name: some servers number fragments, not calls.
        calls = [call for call in self if (call.id == call_id if call_id else not call.is_complete)]
        return calls[-1] if calls else None

    def _is_name_continuation(self, call: PartialCall, name: str) -> bool:
        if not name or not call.name or call.fragments or call.name in self.tool_names:
            return False
        joined_name = name if name.startswith(call.name) else call.name + name
        return any(tool_name.startswith(joined_name) for tool_name in self.tool_names)


def _is_new_call(call: PartialCall, call_id: str, name: str, arguments: str) -> bool:
    """Return True if a fragment starts another call instead of continuing `call`."""
    if not call.name or not (name or call.is_name_repeated):
        return False
    if name and name != call.name:
        return True
    opens_object = arguments.lstrip().startswith("{")
    if call_id and call.id and call_id != call.id:
        # Some servers generate a new id for each fragment.
        if arguments and call.is_complete:
            return opens_object
        # After one of these characters, an object is a value nested in the arguments.
        expects_value = "".join(call.fragments).rstrip().endswith((":", "[", ","))
        return not arguments or (opens_object and not expects_value)
    if not opens_object or not call.is_complete:
        return False
    return not (call_id and "".join(call.fragments) in (arguments, "{}"))
