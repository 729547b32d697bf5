import asyncio
import os
import threading
from pathlib import Path

import pytest
from asgiref.sync import sync_to_async
from django.db import connection, connections
from django.utils import translation
from hypothesis import settings as hypothesis_settings

from dddk_django.concurrency.thread_pools import IDLE_SECONDS
from tests.services import find_chromium, start_daphne
lazy from dddk_django.support.mail.scheduler import scheduler

pytest_plugins = ["tests.agent_fixtures"]

TESTS_DIRECTORY = Path(__file__).parent
# The tests in each of these directories share servers, so they run on one xdist worker.
GROUPED_DIRECTORIES = ("production", "demo")
MAX_WORKER_COUNT = 8
# The tests in these modules that use the live server run once for each transport.
TRANSPORT_MODULES = (
    "connections/test_authorization.py",
    "connections/test_conversation.py",
    "connections/test_limits.py",
    "inline_agent/test_edits.py",
)
CHROMIUM_ARGUMENTS = ["--disable-gpu", "--disable-software-rasterizer", "--in-process-gpu"]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="Count a skip as a failure.")
    parser.addoption("--http", action="store_true", help="Use the HTTP transport in every test.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, and --fail-on-skip is set.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_xdist_auto_num_workers(config):
    """Return 0 for a single file or test, else two workers per core: tests often wait on timers."""
    if len(config.args) == 1 and ".py" in config.args[0]:
        return 0
    return min(2 * os.process_cpu_count(), MAX_WORKER_COUNT)


def pytest_generate_tests(metafunc):
    path = metafunc.definition.path.relative_to(TESTS_DIRECTORY, walk_up=True).as_posix()
    is_selected = path in TRANSPORT_MODULES and "live_url" in metafunc.fixturenames
    if is_selected and not metafunc.definition.get_closest_marker("socket_only"):
        metafunc.parametrize("transport", ["socket", "http"], indirect=True)


def pytest_collection_modifyitems(items):
    """Put each test in an xdist group, by default its module, and schedule slow groups first."""
    priorities, group_names = {}, {}
    for item in items:
        path = item.path.relative_to(TESTS_DIRECTORY, walk_up=True)
        if marker := item.get_closest_marker("xdist_group"):
            group_name, priority = marker.args[0], 1
        elif path.parts[0] in GROUPED_DIRECTORIES:
            group_name, priority = path.parts[0], GROUPED_DIRECTORIES.index(path.parts[0])
        else:
            group_name = ".".join(path.with_suffix("").parts)
            priority = 2 if "browser" in item.fixturenames else 3
        item.add_marker(pytest.mark.xdist_group(group_name))
        group_names[item] = group_name
        priorities[group_name] = min(priority, priorities.get(group_name, priority))
    items.sort(key=lambda item: priorities[group_names[item]])


@pytest.fixture
def override_config(settings):
    """Override keys of the DDDK setting for one test."""

    def override_keys(**keys):
        settings.DDDK = {**settings.DDDK, **keys}

    return override_keys


@pytest.fixture
def model():
    """The `ScriptedModel` that every agent uses, in this thread and in the live server."""
    from dddk_django.testing import ScriptedModel

    with ScriptedModel() as scripted_model:
        yield scripted_model


@pytest.fixture
def products(db):
    from tests.site.models import Product

    rows = [("g1", "Pour-over kit", 45), ("g2", "Burr grinder", 120), ("g3", "Sampler", 60)]
    return [Product.objects.create(sku=sku, title=name, price=price) for sku, name, price in rows]


@pytest.fixture
def customer(django_user_model):
    return django_user_model.objects.create_user("customer", password="secret")


@pytest.fixture
def order(customer):
    from tests.site.models import Order

    return Order.objects.create(customer=customer, number="12345")


@pytest.fixture(scope="session")
def daphne_url():
    """The URL of a daphne server, which runs in this process to share overridden settings."""
    from tests.site.asgi import application

    return f"http://127.0.0.1:{start_daphne(application)}"


@pytest.fixture
def transport(request, monkeypatch):
    """The transport of `Visitor` and of the widget: "socket", or else "http" as on a WSGI site."""
    from dddk_django.widget import transport_choice
    from tests.client import Visitor

    name = getattr(request, "param", "http" if request.config.getoption("--http") else "socket")
    monkeypatch.setattr(Visitor, "transport", name)
    if name == "http":
        monkeypatch.setattr(transport_choice, "socket_installed", threading.Event())
        monkeypatch.setattr(transport_choice, "_is_asgi_module_wrapped", lambda: False)
    return name


@pytest.fixture
def live_url(daphne_url, transactional_db, transport):
    """The live server's URL. Teardown stops its runs, which could consume later tests' replies."""
    from twisted.internet import reactor

    from dddk_django.runs import supervisor
    from dddk_django.transports.http.background_loop import submit_coroutine

    yield daphne_url
    future = asyncio.run_coroutine_threadsafe(
        supervisor.cancel_all_runs(20), reactor._asyncioEventloop
    )
    future.result()
    submit_coroutine(supervisor.cancel_all_runs(20)).result()


@pytest.fixture(scope="session")
async def browser():
    from playwright.async_api import async_playwright, expect

    path = find_chromium()
    expect.set_options(timeout=45_000)
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=path, args=CHROMIUM_ARGUMENTS)
        yield chromium
        await chromium.close()


@pytest.fixture
async def page(browser, live_url):
    """A page in a new browser context. An uncaught script error in the context fails the test."""
    # Software rendering of animations is expensive. The demo and WebKit tests keep them enabled.
    context = await browser.new_context(base_url=live_url, reduced_motion="reduce")
    errors = []
    context.on("weberror", lambda error: errors.append(error.error))
    yield await context.new_page()
    await context.close()
    assert errors == []


@pytest.fixture
def visitor(live_url):
    """An anonymous WebSocket client of the live server."""
    from tests.client import Visitor

    return Visitor(live_url)


@pytest.fixture
def authenticated_visitor(live_url, customer):
    from tests.client import Visitor

    return Visitor(live_url, customer)


@pytest.fixture(scope="session", autouse=True)
async def _connection_cleanup(django_db_setup):
    """Close all threads' connections: PostgreSQL cannot drop a database that is in use."""
    yield
    await sync_to_async(connections.close_all)()
    if connection.vendor != "sqlite":
        await asyncio.sleep(IDLE_SECONDS + 0.2)


@pytest.fixture(autouse=True)
def _mail_cleanup():
    """A delayed email must not be sent during a later test."""
    yield
    scheduler.cancel_deliveries()


@pytest.fixture(autouse=True)
def _language_cleanup():
    """LocaleMiddleware leaves the last request's language active on the test client's thread."""
    yield
    translation.deactivate()
