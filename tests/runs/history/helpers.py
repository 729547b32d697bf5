from itertools import pairwise

from dddk_django import tool
from dddk_django.errors import ContextLengthExceeded
from dddk_django.testing import ScriptedModel


@tool(read_only=True)
def fetch_report(name: str, length: int) -> str:
    """Return a report."""
    return f"{name}:".ljust(length - 3, "x") + "END"


def measure_request(request):
    return sum(
        len(message.text) + sum(len(call.arguments) for call in getattr(message, "calls", ()))
        for message in request.merge_metadata().messages
    )


def join_texts(request):
    return "\n".join(message.text for message in request.merge_metadata().messages)


def count_prefix_changes(requests):
    """Return the number of requests that do not extend the previous one."""
    merged = [request.merge_metadata() for request in requests]
    return sum(
        (old.system, old.tools, old.messages)
        != (new.system, new.tools, new.messages[: len(old.messages)])
        for old, new in pairwise(merged)
    )


def send_report_turns(model, agent, indexes, length=1_750):
    for index in indexes:
        model.will_call("fetch_report", name=f"report{index}", length=length)
        model.will_say(f"Answer {index}.")
        agent.ask(f"Question {index}?")


class LimitedModel(ScriptedModel):
    """Refuses a request of more than `max_length` characters, without using a queued reply."""

    def __init__(self, max_length):
        super().__init__(otherwise="Noted.")
        self.max_length, self.overflow_count = max_length, 0

    def stream(self, request):
        if measure_request(request) > self.max_length:
            self.overflow_count += 1
            raise ContextLengthExceeded("Too long.")
        return super().stream(request)
