"""Each kind of host code runs inside the host's middleware."""

import asyncio
import threading

import pytest
from asgiref.sync import sync_to_async
from django import forms
from django.core.signals import request_finished, request_started
from django.db import connection
from django.utils import timezone, translation

from dddk_django import InlineAgent, present_form, tool
from dddk_django.models import Turn
from dddk_django.signals import intent_recorded
from dddk_django.widget.ticket import Ticket
from tests.client import wait_until
from tests.host import middleware
from tests.site.agents import support
from tests.site.models import Product
from tests.site.pieces import ProductCard

EXPECTED_STATE = "acme acme acme Asia/Tokyo de"
editor = InlineAgent(system_prompt=lambda ctx: describe_state(ctx), audience="everyone")


def describe_state(ctx):
    """Return the tenant from the request, a thread local and a context variable, and the locale."""
    tenants = ctx.request.tenant, middleware.thread_state.tenant, middleware.tenant_variable.get()
    return " ".join([*tenants, timezone.get_current_timezone_name(), translation.get_language()])


async def describe_state_async(ctx):
    assert middleware.tenant_variable.get() == "acme"
    return await sync_to_async(describe_state)(ctx)


@pytest.mark.parametrize("extra_names", [(), ("async_middleware",)])
async def test_tools_and_prompt_see_the_middleware(
    run_tools, add_middleware, model, monkeypatch, extra_names
):
    add_middleware(*extra_names)
    for system_prompt in (describe_state, describe_state_async):
        monkeypatch.setattr(support, "system_prompt", system_prompt)
        assert await run_tools(describe_state, describe_state_async) == [EXPECTED_STATE] * 2
        assert model.requests[-1].system.startswith(EXPECTED_STATE)


async def test_request_has_the_visitors_headers_which_are_not_stored(guest, run_tools):
    requests = []
    guest.client.cookies["currency"], guest.headers["Authorization"] = "secret-EUR", "secret-key"

    def record_request(ctx):
        requests.append(ctx.request)

    await run_tools(record_request)
    [request] = requests
    assert request.build_absolute_uri("/a/") == f"{guest.url}/a/"
    assert (request.COOKIES["currency"], request.headers["Authorization"]) == (
        "secret-EUR",
        "secret-key",
    )
    assert (request.META["REMOTE_ADDR"], request.POST, request.body) == ("127.0.0.1", {}, b"")
    assert "secret-" not in str([row async for row in Turn.objects.values()])


async def test_middleware_runs_once_to_connect_and_for_each_frame_and_tool(run_tools):
    await run_tools(describe_state, describe_state_async)
    assert middleware.state["paths"] == ["/dddk/open/", *["/dddk/dddk-socket/"] * 4]


async def test_request_machinery_has_no_side_effects(
    run_tools, add_middleware, settings, monkeypatch
):
    add_middleware("retry_middleware")
    settings.MIDDLEWARE = [
        "django.middleware.cache.UpdateCacheMiddleware",
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
        "django.middleware.cache.FetchFromCacheMiddleware",
    ]
    monkeypatch.setitem(settings.DATABASES["default"], "ATOMIC_REQUESTS", True)
    calls, signal_threads = [], []

    def record_signal(**kwargs):
        signal_threads.append(threading.current_thread().name)

    def record_call():
        calls.append(connection.in_atomic_block)

    request_started.connect(record_signal)
    request_finished.connect(record_signal)
    await run_tools(record_call, record_call)
    assert calls == [False, False]
    assert [name for name in signal_threads if name.startswith("dddk")] == []


async def test_card_gets_the_request_and_context_processors(
    guest, model, products, monkeypatch, settings
):
    source = "{{ object.title }}|{{ request.tenant }}|{{ user }}|{% csrf_token %}"
    templates = {"card.html": source}
    loaders = [
        ("django.template.loaders.locmem.Loader", templates),
        "django.template.loaders.app_directories.Loader",
    ]
    options = settings.TEMPLATES[0]["OPTIONS"] | {"loaders": loaders}
    settings.TEMPLATES = [settings.TEMPLATES[0] | {"APP_DIRS": False, "OPTIONS": options}]
    states = []

    def get_queryset(cls, ctx):
        states.append(describe_state(ctx))
        return Product.objects.all()

    monkeypatch.setattr(ProductCard, "template_name", "card.html")
    monkeypatch.setattr(ProductCard, "get_queryset", classmethod(get_queryset))
    surface = {"root": {"kind": "OptionGroup", "options": [{"sku": "g1"}, {"sku": "g2"}]}}
    model.will_call("present_surface", surface=surface)
    await guest.open_panel()
    async with guest.open_tab() as tab:
        await tab.send_message("A gift")
        [turn] = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
    async with guest.open_tab() as reopened_tab:
        assert await reopened_tab.send_answer(turn, "g2") is None
        await reopened_tab.wait_for_reply("Done.")
    for html in (tab.html, reopened_tab.html):
        assert "Burr grinder|acme|AnonymousUser|" in html
        assert "csrfmiddlewaretoken" not in html
    assert states == [EXPECTED_STATE] * 3


class NoteForm(forms.Form):
    note = forms.CharField()

    def __init__(self, *args, request, **kwargs):
        super().__init__(*args, **kwargs)
        self.request = request

    def clean_note(self):
        return f"{self.cleaned_data['note']} for {middleware.thread_state.tenant}"


async def test_form_can_write_to_the_request_that_it_was_validated_with(guest, model, set_tools):
    def save_note(ctx, form):
        form.request.session["note"] = form.cleaned_data["note"]
        return describe_state(ctx)

    set_tools(present_form(NoteForm, save_note, form_kwargs=lambda ctx: {"request": ctx.request}))
    model.will_call("note_form")
    await guest.open_panel()
    async with guest.open_tab() as tab:
        await tab.send_message("Go")
        [turn] = (await tab.wait_for_frame(lambda frame: frame.get("open")))["open"]
        assert await tab.send_answer(turn, fields={"note": ["Hello"]}) is None
        await tab.wait_for_reply("Done.")
    assert model.results == [EXPECTED_STATE]
    assert await guest.client.session.aget("note") == "Hello for acme"


def get_sitemap(ctx):
    return {"/other/": describe_state(ctx)}


async def test_palette_inline_agent_and_signals(guest, model, set_tools, override_config, settings):
    agents = settings.DDDK["AGENTS"] | {"editor": f"{__name__}.editor"}
    override_config(AGENTS=agents, PALETTE={"SITEMAP": f"{__name__}.get_sitemap"})
    set_tools(tool(describe_state, command=True))
    tenants = {}

    def record_tenant(event, **kwargs):
        tenants[event.kind] = getattr(middleware.thread_state, "tenant", None)

    intent_recorded.connect(record_tenant)
    await guest.open_panel()
    async with guest.open_tab() as tab:
        await tab.send_frame("palette")
        assert EXPECTED_STATE in tab.frames[-2]["palette"]
        await tab.send_frame("command", name="describe_state")
        await tab.wait_for_reply(EXPECTED_STATE)
        await tab.send_message("Hello")
        await tab.wait_for_reply("Done.")
    await wait_until(lambda: len(tenants) >= 3)
    assert set(tenants.values()) == {"acme"}
    guest.ticket = Ticket("editor", "editor", "de", "UTC").to_signed_string()
    async with guest.open_tab() as tab:
        await tab.send_frame("edit", text="Text", action="instruction", instruction="Shorten it")
        await tab.wait_for_frame(lambda frame: "edited" in frame)
    assert EXPECTED_STATE in model.requests[-1].system


async def test_task_that_outlives_its_async_tool_can_use_the_orm(run_tools):
    released, tasks = threading.Event(), []

    async def create_product():
        await asyncio.to_thread(released.wait, 30)
        await Product.objects.acreate(sku="late", title="Late", price=1)

    async def start_import():
        tasks.append(asyncio.create_task(create_product()))

    await run_tools(start_import)
    released.set()
    await wait_until(Product.objects.filter(sku="late").exists)


@pytest.mark.parametrize("extra_names", [(), ("async_middleware",)])
async def test_hung_tools_time_out(run_tools, add_middleware, override_config, extra_names):
    add_middleware(*extra_names)
    override_config(LIMITS={"TOOL_SECONDS": 0.3})
    released = threading.Event()

    def block_thread():
        released.wait(60)

    async def block_in_sync_call():
        await sync_to_async(block_thread)()

    results = await run_tools(block_thread, block_in_sync_call)
    released.set()
    assert ["took too long" in result for result in results] == [True, True]


async def test_stop_cancels_an_async_tool(guest, model, set_tools):
    events = []

    async def wait_forever():
        events.append("started")
        try:
            await asyncio.Event().wait()
        finally:
            events.append("cancelled")

    set_tools(wait_forever)
    model.will_call("wait_forever")
    await guest.open_panel()
    async with guest.open_tab() as tab:
        await tab.send_message("Go")
        await wait_until(lambda: events)
        await tab.send_frame("stop")
        await wait_until(lambda: events == ["started", "cancelled"])
