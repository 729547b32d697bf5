"""Tests that need the settings of this project. `tests/projects/test_tenants.py` runs them."""

from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import urlsplit

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.contrib.auth.models import User
from django.core import checks
from django.core.exceptions import PermissionDenied
from django.core.management import call_command
from django.db import connection
from django.http import HttpResponse
from django.test import Client
from django_tenants.utils import schema_context
from websockets.asyncio.client import connect

from dddk_django import AgentContext, AgentSession, InputRequired, TaskAgent, Wait, tool, track
from dddk_django.errors import AccessRevoked
from dddk_django.knowledge import KnowledgeBase, ModelSource, background
from dddk_django.models import IntentEvent, Owner, StaffApproval, Turn
from dddk_django.models.cases import OutgoingEmail
from dddk_django.pieces import Text
from dddk_django.quotas import get_quota_owner
from dddk_django.testing import ScriptedModel
from dddk_django.widget.ticket import Ticket
from tests.admin.helpers import reverse_admin
from tests.client import Tab, wait_until
from tests.http_socket import HttpSocket
from tests.projects.tenant_shop.models import Domain, Tenant
from tests.projects.tenant_shop.recipe import support
from tests.services import start_daphne
from tests.site.asgi import application
from tests.site.models import Order
from tests.support.helpers import find_link

SCHEMAS = ("apple", "quince")
TICKET = Ticket("support", "support", "en", "UTC").to_signed_string()
knowledge_base = KnowledgeBase([ModelSource(Order.objects.all(), title="number", text="status")])


@pytest.fixture(scope="module", autouse=True)
def tenants(django_db_blocker):
    """Two tenants, in which the user "ada" and the user "staff" have the same ids."""
    django_db_blocker.unblock()
    # Version 0.1.0 has a foreign key to the public user table, which a migration must drop.
    call_command("migrate_schemas", "dddk_django", "0001_initial", shared=True, verbosity=0)
    call_command("migrate_schemas", shared=True, run_syncdb=True, verbosity=0)
    for name in ("public", *SCHEMAS):
        (tenant := Tenant(schema_name=name)).save(verbosity=0)
        Domain.objects.create(domain=f"{name}.test", tenant=tenant)
    for name in SCHEMAS:
        with schema_context(name):
            user = User.objects.create_user("ada", f"ada@{name}.test")
            Order.objects.create(customer=user, number=f"{name}-1")
            User.objects.create_superuser("staff")


@pytest.fixture(autouse=True)
def model():
    with ScriptedModel() as scripted_model:
        yield scripted_model
    connection.set_schema_to_public()
    AgentSession.objects.all().delete()
    IntentEvent.objects.all().delete()


@pytest.fixture(scope="module")
def port():
    return start_daphne(application)


@pytest.fixture(params=["socket", "http"])
def connect_client(request, port):
    """A function that connects a client to the server on loopback, under the client's host."""

    def connect_socket(client):
        host, cookies = client.defaults["HTTP_HOST"], get_cookies(client)
        headers = {"Cookie": "; ".join(map("=".join, cookies.items()))}
        options = {"origin": f"http://{host}", "additional_headers": headers, "proxy": None}
        url = f"ws://{host}/dddk/dddk-socket/?ticket={TICKET}"
        return connect(url, host="127.0.0.1", port=port, **options)

    @asynccontextmanager
    async def connect_http(client):
        host, cookies = client.defaults["HTTP_HOST"], partial(get_cookies, client)
        arguments = [f"http://127.0.0.1:{port}"], TICKET, cookies, client.cookies.update
        async with HttpSocket(*arguments, origin=f"http://{host}") as socket:
            socket._http.headers["Host"] = host
            yield socket

    return connect_socket if request.param == "socket" else connect_http


def get_cookies(client):
    return {name: morsel.coded_value for name, morsel in client.cookies.items()}


def create_client(schema_name, username=None, host=None):
    host = host or f"{schema_name}.test"
    client = Client(headers={"Host": host, "Origin": f"http://{host}"})
    if username:
        sign_in(client, schema_name, username)
    return client


def sign_in(client, schema_name, username):
    (response := HttpResponse()).set_signed_cookie("sso", username, salt=schema_name)
    client.cookies.update(response.cookies)


@asynccontextmanager
async def open_tab(client, connect_client):
    response = await sync_to_async(client.post)("/dddk/open/", {"ticket": TICKET})
    assert response.status_code == 200
    async with connect_client(client) as socket:
        tab = Tab(socket)
        await tab.receive_frame()
        yield tab


async def exchange_message(client, connect_client, text):
    async with open_tab(client, connect_client) as tab:
        assert await tab.send_message(text) is None
        await tab.wait_for_reply(f"Reply to {text}")
        return tab.html


def get_named_session(schema_name, **options):
    with schema_context(schema_name):
        return AgentSession.objects.named("support", User.objects.get(username="ada"), **options)


async def test_tool_reads_the_tenant_of_the_signed_in_visitor(model, connect_client):
    for name in SCHEMAS:
        model.will_call("list_orders").will_say(f"Reply to {name}")
        html = await exchange_message(create_client(name, "ada"), connect_client, name)
        assert model.results[-1] == f'["{name}-1"]'
        assert f"customers of {name}" in repr(model.requests[-1])
    assert "apple" not in html + repr(model.requests[-1])
    async with open_tab(create_client("apple", "ada", "www.apple.test"), connect_client) as tab:
        assert "Reply to apple" in tab.html
        assert "quince" not in tab.html


async def test_guest_keeps_the_conversation_after_single_sign_on(model, connect_client):
    client = create_client("quince")
    model.will_say("Reply to guest")
    await exchange_message(client, connect_client, "guest")
    sign_in(client, "quince", "ada")
    async with open_tab(client, connect_client) as tab:
        assert "Reply to guest" in tab.html
    async with open_tab(create_client("apple", "ada"), connect_client) as tab:
        assert "guest" not in tab.html


async def test_task_in_a_schema_reaches_that_tenants_widget(connect_client):
    async with open_tab(create_client("quince", "ada"), connect_client) as tab:
        for name in SCHEMAS:
            session = await sync_to_async(get_named_session)(name)
            await sync_to_async(session.present)(Text(text=f"From {name}"))
        await tab.wait_for_text("From quince")
        assert "From apple" not in tab.html


async def test_session_without_a_site_is_not_given_to_a_tenants_user(connect_client):
    @schema_context("public")
    def store_session():
        User.objects.get_or_create(pk=1, username="public")
        address = Owner(User(pk=1)).build_address("support")
        session = AgentSession.objects.create(address=address, name="support", user_id=1)
        session.present(Text(text="Public secret"))

    await sync_to_async(store_session)()
    async with open_tab(create_client("apple", "ada"), connect_client) as tab:
        assert "Public secret" not in tab.html


@pytest.mark.parametrize("caller_schema", ["public", "apple", "quince"])
def test_resumed_run_has_the_sessions_tenant_and_user(model, caller_schema):
    @tool(confirm=True)
    def describe_context(ctx: AgentContext) -> str:
        """Return the schema and the user."""
        return f"{connection.schema_name} {ctx.user.email}"

    agent = TaskAgent(system_prompt="", tools=[describe_context], login_required=True)
    model.will_call("describe_context").will_say("Done")
    with schema_context("quince"), pytest.raises(InputRequired) as raised:
        agent.ask("Hi", session=get_named_session("quince"))
    with schema_context(caller_schema):
        agent.resume(Wait.objects.get(pk=raised.value.wait.pk), True)
    assert model.results == ["quince ada@quince.test"]


def test_run_does_not_resume_if_its_host_selects_another_tenant(model):
    calls = []

    @tool(confirm=True)
    def record_schema() -> None:
        """Record the schema."""
        calls.append(connection.schema_name)

    agent = TaskAgent(system_prompt="", tools=[record_schema])
    model.will_call("record_schema").will_say("Done")
    with schema_context("quince"), pytest.raises(InputRequired) as raised:
        agent.ask("Hi", session=get_named_session("quince"))
    AgentSession.objects.update(host="apple.test")
    with pytest.raises(AccessRevoked, match="selects another tenant"):
        agent.resume(Wait.objects.get(pk=raised.value.wait.pk), True)
    assert calls == []


def test_each_tenant_has_its_own_knowledge_index(settings):
    def find_titles(schema_name, query):
        background.build_worker.wait_until_idle()
        background.row_worker.wait_until_idle()
        with schema_context(schema_name):
            return [result.title for result in knowledge_base.search(query)]

    settings.DDDK = settings.DDDK | {"KNOWLEDGE": {"help": f"{__name__}.knowledge_base"}}
    with schema_context("apple"):
        call_command("dddk_index")
    find_titles("quince", "")  # A search builds the other index.
    assert [find_titles(name, "open") for name in SCHEMAS] == [["apple-1"], ["quince-1"]]
    with schema_context("quince"):
        (order := Order.objects.get()).status = "shipped"
        order.save()
    assert [find_titles(name, "shipped") for name in SCHEMAS] == [[], ["quince-1"]]


def test_approved_call_runs_in_its_tenant_and_only_its_staff_decide(model, monkeypatch):
    calls = []

    @tool(login_required=True, staff_approval="auth.change_user")
    def refund_order(ctx: AgentContext) -> None:
        """Refund the order."""
        calls.append((connection.schema_name, ctx.user.email))

    monkeypatch.setattr(support, "tools", {"refund_order": refund_order})
    monkeypatch.setattr(support, "system_prompt", "")  # The recipe's prompt needs a request.
    model.will_call("refund_order").will_say("Done")
    with schema_context("quince"), pytest.raises(InputRequired) as raised:
        support.ask("Refund me", session=get_named_session("quince"))
    with schema_context("apple"), pytest.raises(PermissionDenied):
        raised.value.wait.approve(User.objects.get(username="staff"))
    url = reverse_admin("approval_decide", StaffApproval.objects.get().pk)
    for name, expected_count, expected_status in (("apple", 0, 404), ("quince", 1, 302)):
        client = create_client(name, "staff")
        assert client.get(reverse_admin("inbox_status")).json()["count"] == expected_count
        assert client.post(url, {"decision": "approve"}).status_code == expected_status
    async_to_sync(wait_until)(Turn.objects.filter(text="Done", session__lease="").exists)
    assert calls == [("quince", "ada@quince.test")]


def get_all_sites(request):
    return "__all__"


@pytest.mark.parametrize("hook", [None, f"{__name__}.get_all_sites"])
def test_admin_shows_only_its_tenant(settings, hook):
    settings.DDDK = settings.DDDK | {"ADMIN_SITES": hook}
    sessions = {}
    for name in SCHEMAS:
        with schema_context(name):
            sessions[name] = get_named_session(name)
            sessions[name].present(Text(text=name))
            track(f"{name}_event")
    client = create_client("apple", "staff")
    names = ["dashboard", "agentsession_changelist", "intentevent_changelist"]
    for url in (*map(reverse_admin, names), reverse_admin("export", "csv")):
        text = client.get(url).getvalue().decode()
        assert "quince" not in text
        assert "apple_event" in text or "ada" in text
    for name, expected_status in (("apple", 302), ("quince", 404)):
        url = reverse_admin("transcript_act", sessions[name].pk)
        assert client.post(url, {"text": "Hello"}).status_code == expected_status


def test_users_with_one_id_share_no_budget_and_no_deletion():
    sessions = []
    for name in SCHEMAS:
        with schema_context(name):
            sessions.append(
                AgentSession.objects.named("a", User.objects.create(pk=9, username="b"))
            )
    assert len(set(map(get_quota_owner, sessions))) == 2
    with schema_context("apple"):
        User.objects.filter(pk=9).delete()
    assert list(AgentSession.objects.all()) == sessions[1:]


def test_reassigned_domain_does_not_bring_its_conversations():
    apple, quince = (Tenant.objects.get(schema_name=name) for name in SCHEMAS)
    domain = Domain.objects.create(domain="old.test", tenant=apple, is_primary=False)
    session = get_named_session("apple", site="old.test")
    track("kept", session=session)
    domain.save()
    assert get_named_session("apple") == session
    domain.tenant = quince
    domain.save()
    assert get_named_session("quince", site="old.test") != session
    for name, expected_status in (("apple", 200), ("quince", 302)):
        client = create_client(name, "staff")
        response = client.get(reverse_admin("agentsession_change", session.pk))
        assert response.status_code == expected_status
        assert ("kept" in client.get(reverse_admin("dashboard")).text) == (name == "apple")
    connection.set_schema_to_public()
    domain.delete()
    assert not AgentSession.objects.filter(site="old.test").exists()


@pytest.mark.parametrize(
    ("changes", "expected_ids"),
    [
        ({}, []),
        ({"TENANT_APPS": ["dddk_django"]}, ["dddk_django.E020"]),
        ({"SHARED_APPS": ["django_tenants"]}, ["dddk_django.E020"]),
        ({"TENANT_SUBFOLDER_PREFIX": "shops"}, ["dddk_django.E021"]),
    ],
)
def test_unsafe_arrangement_fails_a_check(settings, changes, expected_ids):
    for name, value in changes.items():
        setattr(settings, name, value)
    assert [message.id for message in checks.run_checks(tags=["dddk_django"])] == expected_ids


async def test_unread_reply_is_emailed_to_the_tenants_user(settings, mailoutbox):
    settings.DDDK = settings.DDDK | {"SUPPORT": {"EMAIL_DELAY_SECONDS": 0}}
    for name in SCHEMAS:
        session = await sync_to_async(get_named_session)(name)
        post = sync_to_async(create_client(name, "staff").post)
        await post(reverse_admin("transcript_act", session.pk), {"text": f"From {name}"})
    await wait_until(lambda: OutgoingEmail.objects.exclude(sent_at=None).count() == 2)
    assert [message.to for message in mailoutbox] == [["ada@apple.test"], ["ada@quince.test"]]
    url = urlsplit(find_link(mailoutbox[1]))
    assert url.netloc == "quince.test"
    for name, expected_status in (("apple", 404), ("quince", 200)):
        response = await sync_to_async(create_client(name, "ada").get)(url.path)
        assert response.status_code == expected_status
