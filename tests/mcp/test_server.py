"""`MCPServer`, against a server from the official SDK."""

import asyncio
import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from django.core.exceptions import ImproperlyConfigured
from mcp.server import mcpserver

from dddk_django import TaskAgent
from dddk_django.mcp import MCPServer, client
from dddk_django.testing import Conversation

pytestmark = pytest.mark.django_db


def build_application(calls):
    server = mcpserver.MCPServer("carrier", log_level="CRITICAL")

    @server.tool(name="parcels.track")
    def track_parcel(number: str, context: mcpserver.Context) -> str:
        """Find a parcel."""
        calls.append(("track", number, context.headers.get("authorization")))
        if number == "0":
            raise mcpserver.exceptions.ToolError("No such parcel.")
        return "x" * 1_000_000 if number == "large" else f"{number} is in Leeds."

    @server.tool()
    def redirect_parcel(ctx: str, headers: str) -> dict[str, str]:
        """Send a parcel to another address. Its parameters have names that the package uses."""
        calls.append(("redirect", ctx, headers))
        return {"address": headers}

    @server.tool()
    async def wait_for_parcel() -> None:
        await asyncio.sleep(60)

    @server.tool()
    def delete_account() -> None:
        calls.append(("delete",))

    return server.streamable_http_app()


@contextmanager
def serve_application(calls):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(
            build_application(calls), log_config=None, timeout_graceful_shutdown=0
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            time.sleep(0.01)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def calls():
    return []


@pytest.fixture
def server_url(calls, monkeypatch):
    monkeypatch.setattr(client, "LIST_TIMEOUT_SECONDS", 60)
    with serve_application(calls) as url:
        yield url


def get_time() -> str:
    """Return the time."""
    return "noon"


def create_agent(url, **options):
    names = ["parcels.track", "redirect_parcel", "wait_for_parcel"]
    read_only = ["parcels.track", "wait_for_parcel"]
    server = MCPServer(url, tools=names, read_only=read_only, **options)
    return TaskAgent(system_prompt="", tools=[get_time, server])


def get_offered_names(model):
    return [tool.name for tool in model.requests[-1].tools]


def test_only_listed_tools_are_offered_and_run(server_url, calls, model):
    model.will_call("parcels_track", number="7").will_call("delete_account").will_say("Leeds.")
    assert create_agent(server_url).ask("Where is it?") == "Leeds."
    expected_names = ["get_time", "parcels_track", "redirect_parcel", "wait_for_parcel"]
    assert get_offered_names(model) == expected_names
    assert model.requests[0].tools[1].description == "Find a parcel."
    assert model.results[0] == "7 is in Leeds."
    assert "no tool named" in model.results[1]
    assert calls == [("track", "7", None)]


def test_tool_that_is_not_read_only_needs_approval(server_url, calls, model):
    chat = Conversation(create_agent(server_url))
    for _ in range(2):
        model.will_call("redirect_parcel", ctx="7", headers="York").will_say("Done.")
    assert chat.say("Send it to York").wait.type == "approval"
    chat.decline()
    chat.say("I meant yes")
    assert calls == []
    chat.approve()
    assert calls == [("redirect", "7", "York")]
    assert '"York"' in model.results[-1]


def get_headers(ctx):
    return {"Authorization": f"Bearer {ctx.user.username}"}


async def aget_headers(ctx):
    return get_headers(ctx)


@pytest.mark.parametrize("headers", [get_headers, aget_headers])
def test_headers_come_from_each_context(server_url, calls, model, django_user_model, headers):
    agent = create_agent(server_url, headers=headers, login_required=True)
    for name in ("ada", "ben"):
        model.will_call("parcels_track", number="7").will_say("Leeds.")
        agent.ask("Where is it?", user=django_user_model.objects.create_user(name))
    assert [call[2] for call in calls] == ["Bearer ada", "Bearer ben"]
    model.will_say("Please sign in.")
    agent.ask("Where is it?")
    assert get_offered_names(model) == ["get_time"]


def test_errors_and_large_results_are_bounded_results(server_url, calls, model):
    for number in ("0", ["7"], "large"):
        model.will_call("parcels_track", number=number)
    model.will_say("Sorry.")
    create_agent(server_url).ask("Where is it?")
    assert "No such parcel." in model.results[0]
    assert "Invalid arguments" in model.results[1]
    assert len(model.results[2]) < 21_000
    assert [call[1] for call in calls] == ["0", "large"]


def test_call_times_out(server_url, model, override_config):
    agent = create_agent(server_url)
    model.will_say("Hello.").will_call("wait_for_parcel").will_say("Sorry.")
    agent.ask("Hello")
    override_config(LIMITS={"TOOL_SECONDS": 0.3})
    assert agent.ask("Wait for it") == "Sorry."
    assert "took too long" in model.results[0]


def test_agent_continues_when_the_server_goes_down(calls, model, monkeypatch):
    monkeypatch.setattr(client, "LIST_TIMEOUT_SECONDS", 60)
    model.will_say("Hello.").will_call("parcels_track", number="7").will_say("Sorry.")
    with serve_application(calls) as url:
        agent = create_agent(url)
        agent.ask("Hello")
    assert agent.ask("Where is it?") == "Sorry."
    assert "nothing was done" in model.results[0]
    for current_agent in (agent, create_agent(url)):
        model.will_call("get_time").will_say("It is noon.")
        assert current_agent.ask("What time is it?") == "It is noon."
        assert get_offered_names(model) == ["get_time"]


def test_silent_server_delays_one_run_and_its_url_is_not_logged(model, monkeypatch, caplog):
    monkeypatch.setattr(client, "LIST_TIMEOUT_SECONDS", 0.2)
    model.otherwise = "Hello."
    with socket.create_server(("127.0.0.1", 0)) as listener:
        agent = create_agent(f"http://127.0.0.1:{listener.getsockname()[1]}/secret")
        assert [agent.ask("Hello") for _ in range(3)] == ["Hello."] * 3
    assert caplog.text.count("<MCPServer 127.0.0.1> failed") == 1
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("localhost:8000", {"tools": ["a"]}, "starts with http"),
        ("http://localhost", {"tools": "a"}, "list of names"),
        ("http://localhost", {"tools": ["a"], "read_only": ["b"]}, "read_only= has"),
        ("http://localhost", {"tools": ["get.time"]}, "already has a tool named 'get_time'"),
    ],
)
def test_invalid_configuration_names_its_cause(url, options, message):
    with pytest.raises(ImproperlyConfigured, match=message):
        TaskAgent(system_prompt="", tools=[get_time, MCPServer(url, **options)])


def test_tools_function_can_return_a_server(server_url, model):
    def get_tools(ctx):
        return [get_time, MCPServer(server_url, tools=["parcels.track"])]

    model.will_say("Hello.")
    TaskAgent(system_prompt="", tools=get_tools).ask("Hello")
    assert get_offered_names(model) == ["get_time", "parcels_track"]


def test_approved_call_reports_an_outage(calls, model, monkeypatch):
    monkeypatch.setattr(client, "LIST_TIMEOUT_SECONDS", 60)
    model.otherwise = "Sorry."
    with serve_application(calls) as url:
        chats = [Conversation(create_agent(url)) for _ in range(2)]
        for chat in chats:
            model.will_call("redirect_parcel", ctx="7", headers="York")
            chat.say("Send it to York")
    for chat in chats:  # After the first call has failed, the server's tools are not listed.
        chat.approve()
        assert "unavailable, so nothing was done" in model.results[-1]


def test_invalid_header_is_not_logged_and_affects_no_other_visitor(
    server_url, calls, model, caplog
):
    for value in ("Bearer top\nsecret", "Bearer sécret-secret"):
        model.will_say("Hello.")
        create_agent(server_url, headers={"Authorization": value}).ask("Hello")
        assert get_offered_names(model) == ["get_time"]
    assert "'Authorization' of <MCPServer" in caplog.text and "secret" not in caplog.text
    model.will_call("parcels_track", number="7").will_say("Leeds.")
    create_agent(server_url, headers={"Authorization": "Bearer a\n", "X-Id": None}).ask("Where?")
    assert calls == [("track", "7", "Bearer a")]
