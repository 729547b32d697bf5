"""Simulates a visitor, with the real run loop, tools, pieces and database."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dddk_django.agents.task import TaskAgent
from dddk_django.errors import DddkError, InputRequired
from dddk_django.models import AgentSession, IntentEvent, Wait
from dddk_django.models.turn_data import WaitData


@dataclass(frozen=True, slots=True)
class Exchange:
    """The agent's answer, or the wait that suspended its run."""

    text: str = ""
    wait: Wait | None = None

    @property
    def html(self) -> str:
        """The wait's HTML."""
        return self.wait.get_data(WaitData).html if self.wait else ""


class Conversation:
    def __init__(self, agent: TaskAgent, user: Any = None, request: Any = None) -> None:
        self.agent, self.request = agent, request
        if user is None and getattr(request, "user", None) and request.user.is_authenticated:
            user = request.user
        self.session = AgentSession.objects.create(user=user)
        self.last = Exchange()

    def say(self, text: str) -> Exchange:
        return self._run_exchange(
            lambda: self.agent.ask(text, session=self.session, present=True, request=self.request)
        )

    def pick(self, value: Any, /, **data: Any) -> Exchange:
        return self._run_exchange(
            lambda: self.agent.resume(
                self._get_wait(), value, data=data or None, request=self.request
            )
        )

    def submit(self, /, **data: Any) -> Exchange:
        return self.pick(None, **data)

    def approve(self) -> Exchange:
        return self.pick(True)

    def dismiss(self) -> Exchange:
        return self._run_exchange(
            lambda: self.agent.resume(self._get_wait(), cancelled=True, request=self.request)
        )

    decline = dismiss

    def intents(self, kind: str) -> list[IntentEvent]:
        return list(self.session.intents.filter(kind=kind).order_by("pk"))

    def _get_wait(self) -> Wait:
        if self.last.wait is None:
            raise DddkError(f"The agent is not waiting for anything. It said {self.last.text!r}.")
        return self.last.wait

    def _run_exchange(self, get_answer: Callable[[], str]) -> Exchange:
        try:
            self.last = Exchange(get_answer())
        except InputRequired as error:
            self.last = Exchange(wait=error.wait)
        return self.last
