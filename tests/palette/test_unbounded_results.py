"""A command that returns an iterator or a huge range shows its first rows."""

import itertools

import pytest

from dddk_django import TaskAgent, tool
from dddk_django.models import Turn
from tests.client import wait_until

agent = TaskAgent(system_prompt="Help.")


async def generate_rows():
    for index in itertools.count():
        yield {"number": index}


@pytest.mark.parametrize(
    ("function", "expected_texts"),
    [
        (generate_rows, [">19</dd>", "And more."]),
        (lambda: range(10**30), [">19</p>", "And more."]),
        (lambda: range(1_000), [">19</p>", "And 980 more."]),
        (lambda: {"numbers": itertools.count(), "status": "open"}, ["0, 1, 2", "…", ">open</dd>"]),
    ],
    ids=["async_generator", "huge_range", "range", "nested_iterator"],
)
async def test_first_rows_are_shown(visitor, override_config, function, expected_texts):
    override_config(AGENTS={"support": f"{__name__}.agent"}, LIMITS={"TOOL_RESULT_LENGTH": 500})
    handle = agent.register_tool(tool(function, name="run", command=True))
    try:
        async with visitor.open_tab() as tab:
            await tab.send_frame("command", name="run")
            surface = await wait_until(Turn.objects.filter(kind="surface").first)
    finally:
        handle.remove()
    assert [text for text in expected_texts if text not in surface.typed_data.html] == []


async def test_command_with_a_waived_approval_refreshes_the_page(visitor, override_config):
    override_config(AGENTS={"support": f"{__name__}.agent"})
    command = tool(generate_rows, name="run", command=True, refresh=True, confirm=lambda: False)
    handle = agent.register_tool(command)
    try:
        async with visitor.open_tab() as tab:
            await tab.send_frame("command", name="run")
            frame = await tab.wait_for_frame(lambda frame: "effects" in frame)
    finally:
        handle.remove()
    assert [effect["module"] for effect in frame["effects"]] == ["refresh"]
