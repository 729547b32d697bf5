"""Access is checked again before each tool and each queued run."""

import threading

import pytest
from asgiref.sync import sync_to_async
from django import forms
from django.contrib.auth.models import Permission, User
from django.core.exceptions import PermissionDenied

from dddk_django import AgentContext, AgentSession, WebAgent, present_form, tool
from dddk_django.concurrency.executors import Executors
from dddk_django.errors import AccessRevoked
from dddk_django.models import Turn
from dddk_django.runs import supervisor, triggers
from dddk_django.runs.access import GuardedCall
from dddk_django.runs.interfaces import Caller
from tests.client import Visitor, wait_until
from tests.site.agents import support

pytestmark = pytest.mark.database
REVOCATIONS = {
    "deactivation": lambda client: User.objects.update(is_active=False),
    "password change": lambda client: User.objects.update(password="changed"),
    "deletion": lambda client: User.objects.all().delete(),
    "logout": lambda client: client.post("/accounts/logout/"),
    "permission": lambda client: User.user_permissions.through.objects.all().delete(),
}


@pytest.fixture
def customer(customer, settings):
    settings.LOGOUT_REDIRECT_URL = "/"
    customer.user_permissions.add(Permission.objects.get(codename="view_order"))
    return customer


class NameForm(forms.Form):
    name = forms.CharField()


class ToolProbe:
    """`block_run` holds a run until `release_run`, and `record_user` appends to `users`."""

    def __init__(self):
        self.users, self.started, self.released = [], threading.Event(), threading.Event()

    def block_run(self):
        self.started.set()
        return self.released.wait(30)

    def record_user(self, ctx: AgentContext):
        self.users.append(ctx.user)

    def record_form(self, ctx, form):
        self.record_user(ctx)

    async def start_run(self, tab):
        await tab.send_message("Go")
        await wait_until(self.started.is_set)

    async def release_run(self):
        self.released.set()
        await wait_until(lambda: not supervisor._tracked_tasks)


@pytest.fixture
def probe(monkeypatch, model):
    probe = ToolProbe()
    tools = [
        tool(probe.block_run),
        tool(probe.record_user),
        tool(probe.record_user, name="read_order", permission="site.view_order"),
        tool(probe.record_user, name="edit_order", permission="site.view_order", confirm=True),
        present_form(NameForm, probe.record_form, name="form", permission="site.view_order"),
    ]
    monkeypatch.setattr(support, "tools", {item.name: item for item in tools})
    model.otherwise = "Done."
    yield probe
    probe.released.set()


@pytest.mark.parametrize("revocation", REVOCATIONS)
async def test_tool_does_not_run_after_revocation(authenticated_visitor, model, probe, revocation):
    model.will_reply("", ("block_run", {}), ("read_order", {}))
    async with authenticated_visitor.open_tab() as tab:
        await probe.start_run(tab)
    await sync_to_async(REVOCATIONS[revocation])(authenticated_visitor.client)
    await probe.release_run()
    assert probe.users == []
    assert await Turn.objects.filter(kind="tool").acount() == (0 if revocation == "deletion" else 2)
    assert len(model.requests) == (2 if revocation == "permission" else 1)


@pytest.mark.parametrize("revocation", ["logout", "permission"])
async def test_queued_run_does_not_start_after_revocation(
    authenticated_visitor, model, probe, monkeypatch, revocation
):
    monkeypatch.setattr(support, "permission", "site.view_order")
    model.will_reply("", ("block_run", {}), ("record_user", {}))
    async with authenticated_visitor.open_tab() as tab:
        await probe.start_run(tab)
        await tab.send_message("Queued")
    await sync_to_async(REVOCATIONS[revocation])(authenticated_visitor.client)
    await probe.release_run()
    assert (probe.users, len(model.requests)) == ([], 1)
    assert (await AgentSession.objects.aget()).queued


@pytest.mark.parametrize("tool_name", ["edit_order", "form"])
async def test_approved_tool_and_form_handler_are_checked_after_the_answer(
    authenticated_visitor, model, probe, monkeypatch, tool_name
):
    def revoke_then_submit(*args, **kwargs):
        REVOCATIONS["permission"](None)
        return triggers.submit_answer(*args, **kwargs)

    monkeypatch.setattr("dddk_django.connections.chat_handlers.submit_answer", revoke_then_submit)
    model.will_call(tool_name)
    async with authenticated_visitor.open_tab() as tab:
        await tab.send_message("Go")
        [turn] = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        await tab.send_answer(turn, "approve", fields={"name": ["Ada"]})
        await tab.wait_for_reply("Done.")
    assert probe.users == []
    assert "permission" in model.results[0]


def test_delegate_permission_is_checked_before_its_tools(customer, probe):
    delegate = WebAgent(permission="site.view_order")
    session = AgentSession.objects.named("support", customer)
    caller = Caller(support, customer, "en")
    call = GuardedCall(probe.record_user, support.tools["record_user"], caller, Executors())
    REVOCATIONS["permission"](None)
    with pytest.raises(PermissionDenied):
        call(AgentContext(user=customer, agent_session=session, agent=delegate))
    assert isinstance(call.revocation, AccessRevoked)
    assert probe.users == []


async def test_run_outlives_its_tab_and_tools_get_the_current_user(
    authenticated_visitor, model, probe
):
    model.will_reply("", ("block_run", {}), ("read_order", {}))
    async with authenticated_visitor.open_tab() as tab:
        await probe.start_run(tab)
    await User.objects.aupdate(first_name="Ada")
    await probe.release_run()
    assert [user.first_name for user in probe.users] == ["Ada"]


@pytest.mark.parametrize("logs_out", [False, True])
async def test_login_during_a_run_applies_until_logout(visitor, customer, model, probe, logs_out):
    model.will_reply("", ("block_run", {}), ("record_user", {})).will_say("Done.")
    model.will_call("read_order")
    async with visitor.open_tab() as tab:
        await probe.start_run(tab)
        await tab.send_message("Queued")
    await visitor.client.aforce_login(customer)
    if logs_out:
        await sync_to_async(REVOCATIONS["logout"])(visitor.client)
    await probe.release_run()
    assert probe.users == ([] if logs_out else [customer, customer])


async def test_logout_revokes_a_signed_cookie(live_url, settings, customer, model, probe):
    settings.SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
    visitor = await sync_to_async(Visitor)(live_url, customer)
    model.will_reply("", ("block_run", {}), ("record_user", {}))
    async with visitor.open_tab() as tab:
        await probe.start_run(tab)
    await sync_to_async(REVOCATIONS["logout"])(visitor.client)
    await probe.release_run()
    assert probe.users == []


def test_python_api_raises_after_deactivation(agent_factory, model, customer):
    probe = ToolProbe()

    def deactivate_user():
        return User.objects.update(is_active=False)

    model.will_reply("", ("deactivate_user", {}), ("record_user", {}))
    with pytest.raises(AccessRevoked, match="deactivated"):
        agent_factory(deactivate_user, probe.record_user).ask("Go", user=customer)
    assert probe.users == []
