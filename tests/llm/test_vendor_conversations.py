"""The same conversations through every provider's rules, by model name and behind a gateway."""

import pytest

from dddk_django import TaskAgent, WebAgent
from dddk_django.support.takeover import hand_back_session, send_staff_reply, take_over_session
from dddk_django.testing import Conversation
from tests.llm.vendors import VENDORS, FakeReply
from tests.site import agents
from tests.web_agent.page_requests import complete_page_requests, receive_page_request
from tests.web_agent.scripted_model import FINISH_TASK, build_action, build_narration

SURFACE = {"root": {"kind": "OptionGroup", "options": [{"sku": "g1"}, {"sku": "g2"}]}}
HOURS = ("opening_hours", {})
SYSTEM_PROMPT = "Help the shop's customers. " * 200
# The name of a deployment or of a gateway's alias reveals nothing about the model.
naming = pytest.mark.parametrize("is_named", [True, False], ids=["named", "unnamed"])
# For these rules, no model name or fake host identifies the provider.
LEARNED_VENDORS = ("bedrock", "groq")


def build_call_reply(name, **arguments):
    return FakeReply(calls=[(name, arguments)])


def build_turn_reply(*actions):
    return build_call_reply("agent_turn", memory="", todos_remaining=[], actions=actions)


def build_alias(server, is_named):
    if is_named:
        return server.alias
    api = {"API": "messages"} if server.apis == ("messages",) else {}
    return {"MODEL": "support", "BASE_URL": server.url, **api}


def assert_rules_were_learned(server, vendor, is_named):
    """Each rule rejects at most one request, and none if the model's name identifies it."""
    rules = [rejection[:16] for rejection in server.rejections]
    assert len(rules) == len(set(rules))
    if is_named and vendor not in LEARNED_VENDORS:
        assert server.rejections == []


@naming
@pytest.mark.parametrize("vendor", VENDORS)
def test_support_conversation(
    vendor, is_named, start_vendor, override_config, products, order, customer, admin_user
):
    server = start_vendor(vendor)
    other = start_vendor("anthropic" if vendor != "anthropic" else "gemini")
    override_config(LLM={"default": build_alias(server, is_named), "other": other.alias})
    tools = [agents.lookup_order, agents.cancel_order, agents.opening_hours]
    options = {"system_prompt": SYSTEM_PROMPT, "tools": tools, "allow_present": True}
    agent = TaskAgent(**options, max_tool_rounds=2)
    chat = Conversation(agent, customer)

    def run_exchange(send, value, *replies):
        server.replies += [*replies, FakeReply("Done.")]
        return send(value)

    parallel_calls = FakeReply("One moment.", [HOURS, ("lookup_order", {"id": order.number})])
    assert run_exchange(chat.say, "Where is it?", parallel_calls).text == "Done."
    assert [block.kind for block in server.completions[-1].prompt.blocks].count("result") == 2

    assert run_exchange(
        chat.say, "A gift", build_call_reply("present_surface", surface=SURFACE)
    ).wait
    assert chat.pick("g2").text == "Done."

    assert run_exchange(
        chat.say, "Cancel it", build_call_reply("cancel_order", id=order.number)
    ).wait
    server.replies[:] = [FakeReply()]  # An empty reply after a successful tool.
    assert chat.approve().wait is None
    order.refresh_from_db()
    assert order.cancellations == 1
    assert run_exchange(chat.say, "Thanks").text == "Done."

    take_over_session(chat.session, admin_user)
    send_staff_reply(chat.session, admin_user, "It is refunded.")
    hand_back_session(chat.session, admin_user)
    assert run_exchange(chat.say, "Good").text == "Done."
    assert "It is refunded." in server.completions[-1].prompt.text

    # One model calls a tool that waits, and another model continues after the answer.
    chat.agent = TaskAgent(**options, llm="other")
    other.replies.append(build_call_reply("present_surface", surface=SURFACE))
    assert chat.say("Another gift").wait
    chat.agent = agent
    assert run_exchange(chat.pick, "g1").text == "Done."

    # This model calls a tool whenever it sees call syntax.
    server.respond = lambda prompt: (
        FakeReply(calls=[HOURS])
        if any(block.kind in ("call", "definition") for block in prompt.blocks)
        else FakeReply("I cannot use a tool now.")
    )
    for _ in range(2):
        assert chat.say("Keep checking").text == "I cannot use a tool now."

    assert_rules_were_learned(server, vendor, is_named)
    assert other.rejections == []
    usages = [event.payload for event in chat.intents("agent_llm_call")]
    for name in ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens"):
        billed = sum(getattr(item, name) for item in server.completions + other.completions)
        assert sum(usage.get(name, 0) for usage in usages) == billed
    if is_named:  # Until the first change of model, each request reads the previous one.
        for previous, current in zip(server.completions[:7], server.completions[1:8], strict=True):
            assert current.cached_tokens >= previous.input_tokens - 160


@pytest.mark.parametrize("vendor", VENDORS)
async def test_delegation_web_task_and_stop(
    vendor, start_vendor, override_config, monkeypatch, visitor
):
    server = start_vendor(vendor)
    web_agent = WebAgent(reading_pace=None, persona=SYSTEM_PROMPT)
    agent = TaskAgent(system_prompt=SYSTEM_PROMPT, tools=[web_agent.as_tool()])
    monkeypatch.setattr(agents, "support", agent)
    override_config(LLM={"default": server.alias})
    delegation, click = build_call_reply("operate_site", task="Click"), build_action("click", 1)
    server.replies += [
        delegation,
        build_turn_reply(click),
        FakeReply(calls=[("click", {"element": 1})] * 2),  # Parallel calls without `agent_turn`.
        build_turn_reply(build_narration("Clicked."), FINISH_TASK),
        FakeReply("Anything else?"),
        delegation,
        build_turn_reply(click),
        FakeReply("It may have worked, and I am checking", hangs=True),
        FakeReply("All is well."),
    ]
    async with visitor.open_tab() as tab:
        await tab.send_message("Go", tab="task-tab")
        await complete_page_requests(tab, 4)
        while "Anything else?" not in tab.html:
            await tab.receive_frame()
        await tab.send_message("Again", tab="task-tab")
        await complete_page_requests(tab, 1)
        await receive_page_request(tab)
        await tab.send_frame("stop")
        await tab.send_message("Did it work?", tab="task-tab")
        await tab.wait_for_text("It may have worked")
        await tab.send_frame("stop")
        await tab.send_message("Well?", tab="task-tab")
        await tab.wait_for_reply("All is well.")
    assert server.rejections == []
    for previous, current in zip(server.completions[1:3], server.completions[2:4], strict=True):
        assert "The page now follows" in current.prompt.conversation[-1].text
        assert current.prompt.text.count("The page now follows") == 1
        assert current.cached_tokens >= previous.input_tokens - 250
