"""Forms that stay open while no run waits for them: after a side question or a failed handler."""

import json

from django.utils.translation import gettext as _

from dddk_django.conversations.log import SessionChange
from dddk_django.conversations.questions import Question, append_question, get_form_key
from dddk_django.models import Turn
from dddk_django.models.turn_data import AnswerData, WaitData
from dddk_django.pieces.form_rendering import render_alert
from dddk_django.tools import ToolResult


def defer_form(change: SessionChange, wait: Turn) -> None:
    """Keep `wait` answerable, and let the session start other runs."""
    session = change.session
    if session.waiting_on == wait.number:
        session.waiting_on = session.deadline = None
    session.pinned = {**session.pinned, get_form_key(wait.get_data(WaitData)): wait.number}


def reopen_form(change: SessionChange, answer_number: int, result: ToolResult) -> None:
    """Show a form again with the values of the ANSWER turn `answer_number`, and the failure."""
    answer = change.get_turn(answer_number).get_data(AnswerData)
    wait = change.get_turn(answer.question_turn)
    if result.failure_code == "error" and (text := json.loads(result.text)["error"].strip()):
        message = text  # The message of a `ToolError`.
    elif result.failure_code in ("timeout", "interrupted"):
        message = _("We could not confirm that this went through. Check before you try again.")
    else:
        message = _("Sorry, this did not go through. Your entries are kept, so you can try again.")
    data = wait.get_data(WaitData).model_dump(by_alias=True, exclude_unset=True, exclude={"effect"})
    question = Question("form", wait.text, data | {"html": render_alert(message) + answer.html})
    reopened_wait = append_question(change, Turn.Kind.WAIT, question)
    reopened_wait.agent = wait.agent
    defer_form(change, reopened_wait)
