"""A command's result is rendered from its whole value, within the palette's own limits."""

import pytest

from dddk_django import AgentSession, TaskAgent, tool
from dddk_django.models import Turn
from dddk_django.models.turn_data import SurfaceData
from tests.client import wait_until
from tests.site.models import Product

agent = TaskAgent(system_prompt="Help.")


@pytest.fixture
def render_result(visitor, override_config):
    """Return a function that runs a command returning `value`, and returns the stored HTML."""
    override_config(AGENTS={"support": f"{__name__}.agent"}, LIMITS={"TOOL_RESULT_LENGTH": 100})

    async def run_command(value, confirm=False):
        handle = agent.register_tool(tool(lambda: value, name="run", command=True, confirm=confirm))
        try:
            async with visitor.open_tab() as tab:
                await tab.send_frame("command", name="run")
                if confirm:
                    turn_number = await wait_until(lambda: AgentSession.objects.get().waiting_on)
                    await tab.wait_for_frame(lambda frame: "Approve" in frame.get("html", ""))
                    await tab.send_answer(turn_number, "approve")
                surface = await wait_until(Turn.objects.filter(kind="surface").first)
        finally:
            handle.remove()
        html = surface.get_data(SurfaceData).html
        assert "Ask for less" in (await Turn.objects.aget(kind="tool")).text
        assert "Ask for less" not in html
        return html

    return run_command


@pytest.mark.parametrize("confirm", [False, True])
async def test_rows_over_the_tool_result_limit_are_rendered(render_result, confirm):
    html = await render_result([{"number": index} for index in range(50)], confirm)
    assert html.count("<dt>Number</dt>") == 20
    assert "And 30 more." in html


async def test_omitted_row_count_covers_the_whole_queryset(render_result):
    await Product.objects.abulk_create(Product(sku=str(index), price=1) for index in range(80))
    assert "And 60 more." in await render_result(Product.objects.values("sku"))


async def test_rows_over_the_length_limit_are_counted_as_omitted(render_result):
    html = await render_result(["x" * 9_000] * 5)
    assert html.count("x" * 9_000) == 2
    assert "And 3 more." in html


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("x" * 100_000, "x…"),
        ({"body": "x" * 100_000, "status": "open"}, ">open</dd>"),
        ({f"key_{index}": "x" * 100 for index in range(1_000)}, "And 900 more."),
    ],
    ids=["text", "long_field", "many_fields"],
)
async def test_oversized_row_is_truncated(render_result, value, expected):
    html = await render_result(value)
    assert expected in html
    assert len(html) < 21_000
