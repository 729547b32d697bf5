"""Tasks continue across page loads and htmx swaps."""

import pytest

from tests.web_agent.scripted_model import build_action


async def test_task_continues_across_page_loads_without_repeating_actions(widget):
    widget.site.pages["next"] = "<form action='/p/saved/'><input name=q aria-label=Find></form>"
    await widget.open_page("<a href='/p/next/'>Continue</a>")
    widget.model.queue_turn(build_action("click", "Continue"))
    widget.model.queue_turn(
        build_action("fill_input", "Find", value="mug"), build_action("press_key", key="enter")
    )
    assert "now at /?x=1" in await widget.run_task(build_action("navigate", path="/?x=1"))
    assert widget.site.requested_paths == ["/", "/p/next/", "/p/saved/?q=mug", "/?x=1"]


async def test_element_number_from_previous_page_is_stale(widget):
    widget.site.pages["next"] = "<a href='/p/saved/'>Something else</a>"
    await widget.open_page("<a href='/p/next/'>Continue</a>")
    result = await widget.run_task(build_action("click", 1), build_action("click", 1))
    assert "earlier state" in result
    assert widget.page.url.endswith("/p/next/")


@pytest.mark.parametrize("htmx_version", [2, 4])
async def test_action_waits_for_htmx_swap(widget, htmx_version):
    widget.site.htmx_version = htmx_version
    await widget.open_page(
        """<input aria-label="Find" hx-get="/slow/" hx-trigger="keyup changed delay:300ms"
        hx-target="#results"><div id="results"></div>"""
    )
    await widget.run_task(build_action("fill_input", "Find", value="mug"))
    assert "Swapped in late" in widget.model.last_snapshot


async def test_task_continues_after_boosted_link_replaces_the_widget(widget):
    widget.site.htmx_version = 2
    await widget.open_page("<a hx-boost='true' href='/p/next/'>Continue</a>")
    assert "now at /p/next/" in await widget.run_task(build_action("click", "Continue"))
    assert "# Next" in widget.model.last_snapshot
    assert widget.site.requested_paths == ["/", "/p/next/"]
