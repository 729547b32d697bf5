"""A WebAgent's task. In place of a browser, each action is answered with a new snapshot."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import count
from typing import Any

from asgiref.sync import sync_to_async

from benchmarks.billing.dddk import configure_project
from dddk_django.concurrency.cancellation import CancellationToken
from dddk_django.concurrency.executors import Executors

# Django is not configured yet when this module is imported.
lazy from dddk_django import AgentSession, WebAgent
lazy from dddk_django.runs import triggers
lazy from dddk_django.runs.interfaces import Caller
lazy from dddk_django.runs.loop import Run
lazy from dddk_django.runs.waits.base import UserResponse
lazy from dddk_django.web_agent.page_wait import PageActionResult, PageSnapshot

URL = "https://shop.example/checkout/"


async def start_conversation(model: str, tool: Any) -> Callable[[str], Awaitable[str]]:
    await configure_project(model)
    session = await AgentSession.objects.anamed("bill")
    caller = Caller(WebAgent(), session.acting_user, "en", page_url=URL, tab="tab")
    step_numbers = count()

    def report_page(session: AgentSession, turn_number: int) -> Any:
        step = next(step_numbers)
        text = "\n".join(f'[{index}] button "Step {step}, option {index}"' for index in range(150))
        page_caller = replace(caller, page=PageSnapshot("page", URL, "Checkout", text))
        response = UserResponse(PageActionResult(outcome="done", changed=True), via="")
        answer = triggers.validate_answer(session, page_caller, turn_number, response)
        return triggers.submit_answer(session, answer)

    async def send_message(text: str) -> str:
        leased_run: Any = await sync_to_async(triggers.submit_message)(session, caller, text)
        while True:
            run = Run(leased_run, Executors(), CancellationToken())
            if (result := await run.run_to_completion()).wait is None:
                return result.text or ""
            leased_run = await sync_to_async(report_page)(run.session, result.wait.number)

    return send_message
