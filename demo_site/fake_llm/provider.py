import asyncio
import json
import re
from collections.abc import AsyncGenerator
from uuid import uuid4

from django.conf import settings

from dddk_django.llm import (
    CallDelta,
    ModelEvent,
    ModelRequest,
    Provider,
    Reply,
    TextDelta,
    ToolCall,
)
from dddk_django.runs.summaries import SummaryRequest
from demo_site.fake_llm import inline_agent, refunds, web_agent
from demo_site.fake_llm.rules import select_script
from demo_site.fake_llm.script import Call, ScriptContext, run_script


class RuleBasedProvider(Provider):
    async def stream(self, request: ModelRequest) -> AsyncGenerator[ModelEvent]:
        step = _choose_next_step(request)
        text = step if isinstance(step, str) else step.preface
        for word in re.findall(r"\S+\s*", text):
            yield TextDelta(word)
            await asyncio.sleep(settings.DEMO_TOKEN_DELAY)
        if isinstance(step, str):
            yield Reply(text)
            return
        call = ToolCall(f"call_{uuid4().hex}", step.tool, json.dumps(step.arguments))
        yield CallDelta(0, call.name, call.arguments)
        yield Reply(text, [call])


def _choose_next_step(request: ModelRequest) -> Call | str:
    if isinstance(request, SummaryRequest):
        lines = request.messages[0].text.splitlines()
        return "\n".join([line for line in lines if line.startswith("visitor")][-20:])
    if any(tool.name == web_agent.TURN_TOOL_NAME for tool in request.tools):
        return web_agent.plan_turn(request)
    if reply := refunds.report_decision(request):
        return reply
    context = ScriptContext.from_request(request)
    return inline_agent.edit_passage(request) or run_script(select_script(context), context)
