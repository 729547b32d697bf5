"""`request=`, `tools=` as a function, and runs that resume with no visitor."""

import pickle

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.signals import user_logged_out
from django.contrib.sessions.middleware import SessionMiddleware
from django.contrib.sessions.models import Session
from django.core.exceptions import ImproperlyConfigured

from dddk_django import AgentSession, DddkError, InputRequired, TaskAgent, Wait, tool, visitor_id
from dddk_django.errors import AccessRevoked
from dddk_django.testing import Conversation
from tests.host import middleware
from tests.site.agents import opening_hours, support
from tests.site.models import Product
from tests.site.pieces import ProductCard


def get_path(ctx):
    return f"{ctx.request and ctx.request.path} {ctx.user}"


def test_ask_passes_its_request_and_defaults_to_its_user(db, model, rf, customer):
    (request := rf.get("/help/")).user = customer
    agent = TaskAgent(system_prompt=get_path, tools=[get_path])
    for options, expected in (({"request": request}, "/help/ customer"), ({}, "None Anonymous")):
        model.will_call("get_path").will_say("Done.")
        agent.ask("Go", **options)
        assert model.requests[-1].system.startswith(expected)
        assert model.results[0].startswith(expected)
    with pytest.raises(DddkError, match="request= must be an HttpRequest"):
        agent.ask("Go", request=customer)


def test_conversation_passes_its_request_to_an_approved_tool(db, model, rf):
    model.will_call("get_path").will_say("Done.")
    agent = TaskAgent(system_prompt="", tools=[tool(get_path, confirm=True)])
    chat = Conversation(agent, request=rf.get("/help/"))
    chat.say("Go")
    chat.approve()
    assert model.results == ["/help/ AnonymousUser"]


@pytest.mark.parametrize("is_async", [False, True])
def test_tools_function_selects_tools_for_each_run(db, model, customer, is_async):
    def get_tools(ctx):
        assert ctx.agent_session.pk
        yield tool(get_path, confirm=True)
        yield tool(get_path, name="get_private_path", permission="site.view_order")
        if ctx.user.is_authenticated:
            yield opening_hours

    async def get_tools_async(ctx):
        return get_tools(ctx)

    agent = TaskAgent(system_prompt="", tools=get_tools_async if is_async else get_tools)
    model.will_say("Hello.").will_call("get_path").will_say("Done.")
    agent.ask("Hi")
    with pytest.raises(InputRequired) as error:
        agent.ask("Go", user=customer)
    assert agent.resume(error.value.wait, True) == "Done."
    names = [[spec.name for spec in request.tools] for request in model.requests]
    assert names == [["get_path"], *[["get_path", "opening_hours"]] * 2]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        (opening_hours, "Put a single tool in a list"),
        (lambda: [get_path], "takes the AgentContext"),
        (lambda ctx: None, "must return a list of tools"),
        (lambda ctx: opening_hours, "must return a list of tools"),
        (lambda ctx: ["opening_hours"], "must return a list of tools"),
        (lambda ctx: [get_path, get_path], "already has a tool named 'get_path'"),
    ],
)
def test_invalid_tools_function_is_reported(db, model, tools, message):
    with pytest.raises(ImproperlyConfigured, match=message):
        TaskAgent(system_prompt="", tools=tools).ask("Go")


@pytest.mark.parametrize("username", [None, "customer"])
async def test_resumed_run_gets_the_host_and_the_owner(
    guest, add_middleware, model, set_tools, settings, customer, username
):
    add_middleware("HeaderUserMiddleware")
    settings.AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.RemoteUserBackend"]
    guest.headers |= {"X-User": username} if username else {}
    logouts = []

    def record_logout(**kwargs):
        logouts.append(kwargs)

    def describe_request(ctx):
        request = ctx.request
        request.session["note"] = "Not saved"
        assert username or visitor_id(request) == ctx.agent_session.visitor
        return f"{request.get_host()} {request.user} {middleware.thread_state.tenant}"

    def resume_run():
        middleware.thread_state.tenant, wait = "caller", Wait.objects.get()
        middleware.state["status"] = 503
        with pytest.raises(AccessRevoked, match="status 503"):
            support.resume(wait, True)
        del middleware.state["status"]
        support.resume(wait, True)
        return middleware.thread_state.tenant

    user_logged_out.connect(record_logout)
    set_tools(tool(describe_request, confirm=True))
    model.will_call("describe_request")
    await guest.open_panel()
    async with guest.open_tab() as tab:
        await tab.send_message("Go")
        await tab.wait_for_frame(lambda frame: frame.get("open"))
    assert await sync_to_async(resume_run)() == "caller"
    host = guest.url.removeprefix("http://")
    assert model.results == [f"{host} {username or 'AnonymousUser'} default"]
    assert (await Session.objects.acount(), logouts) == (1, [])


def test_present_renders_with_a_request_of_the_owner(
    transactional_db, add_middleware, products, customer, rf, monkeypatch
):
    requests = []

    def get_queryset(cls, ctx):
        requests.append(ctx.request)
        return Product.objects.all()

    monkeypatch.setattr(ProductCard, "get_queryset", classmethod(get_queryset))
    SessionMiddleware(str).process_request(request := rf.get("/"))
    request.user = customer
    session = AgentSession.objects.for_request(request)
    session.present(ProductCard(sku="g1"))
    pickle.loads(pickle.dumps(session)).present(ProductCard(sku="g1"))
    assert requests[0] is request
    assert (requests[1].user, requests[1].get_host()) == (customer, "testserver")
    assert requests[1].tenant == "default"
