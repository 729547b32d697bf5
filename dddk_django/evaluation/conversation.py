"""Plays a case's steps through the real triggers and loop, on a session that is never saved."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.http.request import split_domain_port
from django.utils import translation
from django.utils.crypto import get_random_string

from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import Executors
from dddk_django.conversations.log import SessionChange
from dddk_django.conversations.questions import VIA_GESTURE, Answer
from dddk_django.dry_run import DryRun
from dddk_django.errors import InvalidAnswer
from dddk_django.evaluation.form_data import fill_form
from dddk_django.evaluation.loading import CaseError, LoadedCase
from dddk_django.evaluation.sandbox import Sandbox
from dddk_django.evaluation.schema import CaseStep
from dddk_django.host.middleware import get_current_request
from dddk_django.models import AgentSession, Turn
from dddk_django.models.turn_data import QuestionData, WaitData
from dddk_django.pieces import Option, match_option
from dddk_django.runs import triggers
from dddk_django.runs.interfaces import Caller
from dddk_django.runs.loop import Run
from dddk_django.runs.waits.base import AcceptedAnswer, UserResponse
from dddk_django.sites.resolution import resolve_site


def _get_default_host() -> str:
    hosts = (host.removeprefix(".") for host in settings.ALLOWED_HOSTS if host != "*")
    return next(hosts, "localhost")


class DryConversation:
    """Call the methods while `dry_run` is the value of `active_dry_run`."""

    def __init__(self, case: LoadedCase, llm: str | None, executors: Executors) -> None:
        self._case = definition = case.definition
        self._executors, self.sandbox = executors, Sandbox(definition.results, llm)
        site = definition.site or _get_default_host()
        host = urlsplit(site).netloc if "://" in site else site
        session = AgentSession(site=split_domain_port(host)[0], host=host)
        self.change = SessionChange(session, is_in_caller_transaction=False)
        self.dry_run = DryRun(self.sandbox.adapt_delegate, self.change)
        self._caller = Caller(
            self.sandbox.adapt_agent(case.agent),
            session.acting_user,
            definition.language or settings.LANGUAGE_CODE,
            page_url=definition.page,
            alias=case.agent_alias,
            acts_as_owner=True,
        )
        self._request_executors = self._caller.bind_executors(
            executors, lambda: self.change.session
        )

    async def identify_visitor(self) -> None:
        translation.activate(self._caller.agent.locale or self._caller.locale)
        await self._request_executors.run_host_code(self._assign_owner)

    def _assign_owner(self) -> None:
        """The middleware is active, because it may select the site and the database of users."""
        session, request = self.change.session, get_current_request()
        assert request is not None
        session.site, session.host = resolve_site(request)
        session.user = self._load_user()
        session.visitor = "" if session.user else get_random_string(32)
        if not self._caller.agent.is_accessible_to(session.acting_user):
            raise CaseError(f"user: {session.acting_user} may not use the agent.")
        self._caller = replace(self._caller, user=session.acting_user)

    def _load_user(self) -> Any:
        name, user_id, users = (
            self._case.user,
            self._case.user_id,
            get_user_model()._default_manager,
        )
        try:
            if name:
                return users.get_by_natural_key(name)
            return users.get(pk=user_id) if user_id else None
        except ObjectDoesNotExist, ValidationError, ValueError:
            key = "user" if name else "user_id"
            raise CaseError(f"{key}: the database has no user {name or user_id!r}.") from None

    async def play_step(self, step: CaseStep) -> None:
        """Raise `InvalidAnswer` if the agent has not asked what `step` answers."""
        leased_run = await self._request_executors.run_host_code(self._submit_step, step)
        if leased_run is not None:
            leased_run = replace(leased_run, unstored_change=self.change)
            result = await Run(leased_run, self._executors, CancellationToken()).run_to_completion()
            if result.error:
                raise result.error

    def _submit_step(self, step: CaseStep) -> triggers.LeasedRun | None:
        session, caller = self.change.session, self._caller
        if step.say is None:
            answer = self._validate_answer(step, self._find_open_question(step))
        elif typed_answer := triggers.match_typed_answer(session, caller, step.say):
            answer = typed_answer
        else:
            return triggers.submit_message(session, caller, step.say)
        return triggers.submit_answer(session, answer)

    def _validate_answer(self, step: CaseStep, turn: Turn) -> triggers.ValidatedAnswer:
        session, caller, question = self.change.session, self._caller, turn.get_data(QuestionData)
        try:
            response = _build_response(step, question)
            return triggers.validate_answer(session, caller, turn.number, response)
        except InvalidAnswer:
            if not (step.ignore_errors and question.type == "form"):
                raise
        name = turn.get_data(WaitData).tool_name
        answer = Answer(label=turn.text, via=VIA_GESTURE)
        accepted = AcceptedAnswer(answer, lambda ctx: self.sandbox.replay_result(name, {}))
        return triggers.ValidatedAnswer(turn, accepted, caller, caller.get_tools(session))

    def _find_open_question(self, step: CaseStep) -> Turn:
        """Return the latest question that `step` can answer. A form or a card may be older."""
        session = self.change.session
        for number in sorted({session.waiting_on or 0, *session.pinned.values()} - {0})[::-1]:
            data = (turn := self.change.get_turn(number)).get_data(QuestionData)
            if step.dismiss or (
                (data.type == "approval") == (step.approve is not None)
                and (step.submit is None or data.type == "form" or data.has_inputs)
                and (step.pick is None or data.options)
            ):
                return turn
        raise InvalidAnswer("The agent has asked nothing of this kind.")


def _build_response(step: CaseStep, question: QuestionData) -> UserResponse:
    if step.dismiss or step.approve is not None:
        return UserResponse(step.approve, cancelled=step.dismiss)
    value, options = None, [Option(item["value"], item["label"]) for item in question.options]
    if step.pick is not None:
        if (option := match_option(options, step.pick)) is None:
            shown = ", ".join(f"{item.value} ({item.label})" for item in options)
            raise InvalidAnswer(f"That is not one of the options: {shown}.")
        value = option.value
    return UserResponse(value, fields=fill_form(question.html, step.submit or {}))
