"""A WebAgent operates the Django admin, whose pages have no data-dddk attributes."""

import pytest
from django.test import Client

from dddk_django import AgentSession
from tests.web_agent.scripted_model import FINISH_TASK, build_action, build_narration

PERMISSION = "Authentication and Authorization | group | Can view group"


@pytest.fixture
def admin_cookie(live_url, site, admin_user, customer, settings):
    site.set_agent(
        sitemap={"admin:auth_user_changelist": "Users", "admin:auth_user_change": "A user"}
    )
    client = Client()
    client.force_login(admin_user)
    cookie_name = settings.SESSION_COOKIE_NAME
    return {"name": cookie_name, "value": client.cookies[cookie_name].value, "url": live_url}


async def test_task_grants_a_permission_and_recovers_from_a_validation_error(
    widget, admin_cookie, customer
):
    model = widget.model
    await widget.page.context.add_cookies([admin_cookie])
    await widget.open_page(path="/admin/")
    model.queue_turn(
        build_narration("Opening the users."), build_action("navigate", path="/admin/auth/user/")
    )
    model.queue_turn(
        build_action("fill_input", 'textbox "Search', value="custom"),
        build_action("press_key", key="Enter"),
    )
    model.queue_turn(build_action("click", 'link "customer"'))
    model.queue_turn(
        build_action("fill_input", "Username", value="no spaces"),
        build_action("scroll_to", "Superuser status"),
    )
    model.queue_turn(
        build_action("select_option", 'multiselect "Available user permissions', value=PERMISSION),
        build_action("click", "Choose selected user permissions"),
        build_action("click", 'button "Save"'),
        build_narration("Saved."),
        FINISH_TASK,
    )
    model.queue_turn(
        build_action("fill_input", "Username", value="regular"),
        build_action("scroll_to", "Superuser status"),
    )
    await widget.start_task(build_action("click", 'button "Save"'))

    assert "Choose selected user permissions" in await widget.answer_approval("Approve")
    approval_text = await widget.answer_approval("Approve")
    assert "no spaces" in approval_text
    assert PERMISSION in approval_text
    assert "regular" in await widget.answer_approval("Approve")
    await widget.wait_for_task_end()

    search_result, rejected_result = (
        model.requests[2].messages[-1].text,
        model.requests[5].messages[-1].text,
    )
    assert "1 result" in search_result
    assert "the site did not accept it" in rejected_result
    assert "Enter a valid username" in rejected_result
    assert "Saved." not in await widget.transcript.inner_text()
    assert "was changed successfully" in model.last_snapshot
    await customer.arefresh_from_db()
    assert customer.username == "regular"
    assert [permission.codename async for permission in customer.user_permissions.all()] == [
        "view_group"
    ]

    session = await AgentSession.objects.aget()
    await widget.page.goto(f"/admin/dddk_django/agentsession/{session.pk}/change/")
    await widget.expect_text("select_option", widget.page.locator("#content"))
