"""The wait for a page action, and the result that the visitor's tab sends back."""

from dataclasses import dataclass, replace
from typing import Literal

from django.utils.translation import gettext as _
from pydantic import BaseModel

from dddk_django.context import AgentContext
from dddk_django.conversations.questions import EXPIRED, Answer, Question
from dddk_django.errors import InvalidAnswer
from dddk_django.models.turn_data import PageWaitData
from dddk_django.runs.waits.approval import build_approval_question
from dddk_django.runs.waits.base import AcceptedAnswer, UserResponse, WaitType
from dddk_django.tools import Tool, ToolResult
from dddk_django.web_agent.approval_card import (
    PendingRequest,
    TruncatedText,
    build_card,
    get_control_name,
)

FAILURE_MESSAGES = {
    "not_found": "No element has that number. Use a number from the latest page.",
    "stale": "That element belongs to an earlier state of the page. Look at the page again.",
    "hidden": "That element is hidden, so nothing was done.",
    "blocked": "That element is behind a dialog or an overlay, so nothing was done.",
    "disabled": "That element is disabled or read-only, so nothing was done.",
    "new_tab": "That would open a new tab, so it was stopped. The visitor can do it themselves.",
    "off_site": "That would leave this site, so it was stopped. The visitor can do it themselves.",
    "file": "That saves or picks a file, which only the visitor can do.",
    "private": "That field is private. Ask the visitor to type into it themselves, on the page.",
    "private_form": "That form would put a secret in the address. Only the visitor can send it.",
    "lapsed": (
        "The page was loaded again after the visitor was asked, so the approval has lapsed and"
        " nothing was sent. Check the page, fill in what is missing and act again, which asks them"
        " afresh."
    ),
    "declined": "The visitor declined the page's own question, so do not try another way.",
    "unsuitable": "That element does not take this action, so nothing was done.",
    "no_option": "The list has no such option, so nothing was done.",
    "bad_value": "The field does not take that value.",
    "invalid": "The form was not sent, because the browser found fields that are not valid.",
    "rejected": "The form was sent, but the site did not accept it.",
    "http_error": "The site answered with an error.",
    "unsettled": "It was done, but the site has not answered, so the outcome is unknown.",
    "broken": "The action broke off, so its outcome is unknown. Check the page.",
}


class PageActionResult(BaseModel, extra="forbid", frozen=True, defer_build=True):
    """`target` is the element's name. `arrived` is the tab's new URL, if the action navigated."""

    outcome: Literal["done", "consent", *FAILURE_MESSAGES]  # type: ignore[valid-type]
    target: TruncatedText = ""
    detail: TruncatedText = ""
    changed: bool = False
    arrived: TruncatedText = ""
    consent: PendingRequest | None = None
    sent: bool = False
    """True if the action sent a request that the visitor had approved."""


@dataclass(frozen=True, slots=True)
class PageSnapshot:
    """The content of a page. It is sent to the model once, and never stored."""

    id: str
    """Identifies one page load, within which element numbers are stable."""
    url: str
    title: str
    text: str


def _build_tool_result(result: PageActionResult) -> ToolResult:
    details = f" Details: {result.detail}" if result.detail else ""
    details += f" The tab is now at {result.arrived}" if result.arrived else ""
    if result.outcome != "done":
        return ToolResult.from_failure(result.outcome, FAILURE_MESSAGES[result.outcome] + details)
    text = f'Done on "{result.target}".' if result.target else "Done."
    if not result.arrived:
        text += " The page changed." if result.changed else " Nothing changed."
    return ToolResult(text + details)


def describe_delivery(wait: PageWaitData, is_sent: bool | None) -> str:
    """Tell the visitor whether the request that they approved was sent. None means unknown."""
    target = wait.effect.detail.get("sends") if wait.effect else None
    if target is None:
        return ""
    if is_sent is None:
        message = _("“%(name)s” may have been sent. Check before you repeat it.")
    else:
        message = _("“%(name)s” was sent.") if is_sent else _("“%(name)s” was not sent.")
    return message % {"name": get_control_name(target)}


def _build_approval(wait: PageWaitData, result: PageActionResult) -> Question:
    request = result.consent or PendingRequest()
    return build_approval_question(
        *build_card(result.target, request),
        tool=wait.tool_name,
        frozen=wait.raw_arguments,
        placement=request.placement,
        sends=None if request.to is None else result.target,
    )


class PageWait(WaitType):
    is_answered_by_user = False
    data: PageWaitData

    def validate_response(
        self, response: UserResponse, ctx: AgentContext, tool: Tool | None
    ) -> AcceptedAnswer:
        if not isinstance(result := response.value, PageActionResult):
            raise InvalidAnswer(_("That request was not understood."))
        page_changed = result.outcome == "done" and (result.changed or result.arrived)
        answer = Answer(result.outcome, extra_data={"page_changed": True} if page_changed else {})
        if result.sent and result.outcome not in ("rejected", "http_error"):
            answer = replace(answer, summary=describe_delivery(self.data, True))
        if self.data.call_id is None:  # The wait requested only a snapshot.
            return AcceptedAnswer(answer, ToolResult(""))
        if result.outcome != "consent":
            return AcceptedAnswer(answer, _build_tool_result(result))
        approval = _build_approval(self.data, result)
        return AcceptedAnswer(answer, lambda ctx: approval)

    def describe_cancellation(self) -> str:
        return describe_delivery(self.data, None)

    def build_cancelled_result(self, answer: Answer) -> ToolResult:
        is_expired = answer.end_reason == EXPIRED
        reason = "The tab did not answer" if is_expired else "The task was stopped"
        message = f"{reason}, so this may or may not have been done."
        return ToolResult.from_failure("interrupted", message)
