"""Validates the arguments of `ask` and `resume`, and stores the input that starts a run."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, TypedDict

from django.core.exceptions import DisallowedHost, PermissionDenied
from django.db import transaction
from django.http import HttpRequest
from django.utils import translation
from django.utils.functional import Promise

from dddk_django.concurrency.executors import get_atomic_connections
from dddk_django.dry_run import active_dry_run
from dddk_django.errors import DddkError, InvalidAnswer
from dddk_django.host.owner import call_as_owner
from dddk_django.models import AgentSession, Wait
from dddk_django.runs import triggers
from dddk_django.runs.agent_registry import get_agent_alias
from dddk_django.runs.interfaces import Caller, ChatAgent
from dddk_django.runs.output import get_output_parser
from dddk_django.runs.triggers import LeasedRun, ValidatedAnswer
from dddk_django.runs.waits.base import UserResponse
from dddk_django.sites.resolution import resolve_site


class AskOptions(TypedDict, total=False):
    user: Any
    session: AgentSession | None
    present: bool
    request: HttpRequest | None
    store: bool


class ResumeOptions(TypedDict, total=False):
    data: dict[str, Any] | None
    request: HttpRequest | None
    output_type: Any


def _build_session(user: Any, request: HttpRequest | None) -> AgentSession:
    user = getattr(request, "user", None) if user is None else user
    session = AgentSession(user=user if user is not None and user.is_authenticated else None)
    if request is not None and request.META.keys() & {"HTTP_HOST", "SERVER_NAME"}:
        with suppress(DisallowedHost):  # A request from `RequestFactory` may name no real site.
            session.site, session.host = resolve_site(request)
    return session


def _load_session(user: Any, session: AgentSession) -> AgentSession:
    is_authenticated = user is not None and user.is_authenticated
    session = AgentSession.objects.get_current_row(session.pk)
    if is_authenticated and session.user_id == user.pk:
        session.user = user
    elif user is not None and (is_authenticated or not session.visitor):
        raise DddkError(
            f"Session {session.pk} does not belong to {user}. Get theirs from"
            " AgentSession.objects.named(name, user=user) or for_request(request)."
        )
    return session


def _build_caller(
    agent: ChatAgent,
    session: AgentSession,
    present: bool,
    request: HttpRequest | None,
    output_type: Any,
) -> Caller:
    if not agent.is_accessible_to(user := session.acting_user):
        raise PermissionDenied(f"{user} may not use this agent. Pass user=.")
    locale = translation.get_language() or "en"
    alias, parser = (
        get_agent_alias(agent),
        None if output_type is None else get_output_parser(output_type),
    )
    return Caller(agent, user, locale, present, alias=alias, request=request, output_parser=parser)


def _check_request(request: object) -> None:
    # Not `isinstance`, because Django REST framework's request only wraps an `HttpRequest`.
    if request is not None and not hasattr(request, "META"):
        raise DddkError(f"request= must be an HttpRequest, not {request!r}.")


def require_no_transaction() -> None:
    try:
        for connection in get_atomic_connections():
            # A durable block raises inside any transaction except a TestCase's own.
            with transaction.atomic(connection.alias, savepoint=False, durable=True):
                pass
    except RuntimeError:
        raise DddkError(
            "An approval or a form cannot be resumed inside a transaction: a rollback would let its"
            " handler run again. Leave atomic(), or use @transaction.non_atomic_requests."
        ) from None


def _submit_durable_answer(session: AgentSession, answer: ValidatedAnswer) -> LeasedRun | None:
    if callable(answer.accepted.outcome):
        require_no_transaction()
    return triggers.submit_answer(session, answer)


def store_message(
    agent: ChatAgent,
    text: str,
    output_type: Any = None,
    *,
    user: Any = None,
    session: AgentSession | None = None,
    present: bool = False,
    request: HttpRequest | None = None,
    store: bool = True,
) -> LeasedRun | None:
    _check_request(request)
    text = str(text) if isinstance(text, Promise) else text
    if not isinstance(text, str) or not text.strip():
        raise DddkError(f"text must be a string that is not blank, not {text!r}.")
    if user is not None and not hasattr(user, "is_authenticated"):
        raise DddkError(f"user= must be a user, such as request.user, not {user!r}.")
    if not isinstance(session, AgentSession | None):
        raise DddkError(f"session= must come from AgentSession.objects.named(), not {session!r}.")
    session = session or agent.session
    if dry_run := active_dry_run.get():  # A tool of the evaluated agent asks `agent`.
        agent, session, present, store = dry_run.adapt_delegate(agent), None, False, False
    if not store and (session or present):
        raise DddkError("store=False cannot be combined with a session or with present=True.")
    session = _load_session(user, session) if session else _build_session(user, request)
    caller = _build_caller(agent, session, present, request, output_type)
    if not store:
        return triggers.start_unstored_run(session, caller, text)
    if answer := triggers.match_typed_answer(session, caller, text):
        return _submit_durable_answer(session, answer)
    return triggers.submit_message(session, caller, text)


def store_response(
    agent: ChatAgent,
    wait: Wait,
    value: Any,
    cancelled: bool,
    *,
    data: dict[str, Any] | None = None,
    request: HttpRequest | None = None,
    output_type: Any = None,
) -> LeasedRun | None:
    _check_request(request)
    if not isinstance(wait, Wait):
        raise DddkError(f"wait must come from InputRequired.wait or Wait.objects, not {wait!r}.")
    if wait.type == "staff_approval":
        raise InvalidAnswer("Only wait.approve(staff_user) or wait.decline(staff_user) answers it.")
    session = AgentSession.objects.get_current_row(wait.session_id)
    if isinstance(value, dict):  # Form input can be passed as `value`.
        value, data = None, value
    response = UserResponse(value, cancelled, data=data)
    acts_as_owner = request is None and bool(session.host)

    def validate_response() -> ValidatedAnswer:
        caller = _build_caller(agent, session, True, request, output_type)
        caller = replace(caller, acts_as_owner=acts_as_owner)
        return triggers.validate_answer(session, caller, wait.number, response)

    answer = call_as_owner(validate_response, session) if acts_as_owner else validate_response()
    return _submit_durable_answer(session, answer)
