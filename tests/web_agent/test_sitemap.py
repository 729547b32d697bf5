"""Sitemap path resolution and per-user filtering for the `navigate` action."""

import pytest
from django.contrib.auth.models import AnonymousUser, User
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.urls import set_script_prefix

from dddk_django import AgentContext, TaskAgent, ToolError, WebAgent
from dddk_django.sitemap import Sitemap

pytestmark = pytest.mark.usefixtures("site")
CURRENT_URL = "https://shop.example/p/start/"
PUBLIC_PAGES = {"home": "Start", "page": "A page", "/cart/add": "Add", "/docs/<int:n>/": "Docs"}
RESTRICTED_PAGES = {
    "home": "Start",
    "account": "Account",
    "/account/": "Account again",
    "invoices": "Invoices",
    "admin:index": "Admin",
    "admin:dddk_django_dashboard": "Dashboard",
    "/admin/login/": "Admin login",
    "admin:auth_user_change": "A user",
}


@pytest.mark.parametrize(
    ("target", "expected_path"),
    [
        ("/", "/"),
        ("home", "/"),
        (" /p/help?a=1#top ", "/p/help/?a=1#top"),
        ("/cart/add?sku=g2", "/cart/add?sku=g2"),
        ("/cart/add/", "/cart/add"),
        ("/docs/7/", "/docs/7/"),
        ("https://shop.example/p/help/", "/p/help/"),
    ],
)
def test_equivalent_targets_resolve_to_the_listed_path(target, expected_path):
    assert Sitemap(PUBLIC_PAGES, AnonymousUser()).resolve_path(target, CURRENT_URL) == expected_path


@pytest.mark.parametrize(
    "target",
    [
        *("/save/", "page", "/docs/x/", "/cart/add/more", "", "p/help/", "/p/<name>/"),
        *("//other.example/", "/\\other.example/", "https://other.example/", "////other.example"),
        *("javascript:alert(1)", "/p/../save/", "/p/%2e%2e/save/", "http://[", "/\t/other.example"),
    ],
)
def test_unlisted_target_raises_with_the_valid_paths(target):
    with pytest.raises(ToolError, match=r"/p/<name>/ - A page\n/cart/add - Add"):
        Sitemap(PUBLIC_PAGES, AnonymousUser()).resolve_path(target, CURRENT_URL)


def test_entries_are_filtered_by_view_access(settings):
    def get_descriptions(user):
        return [entry.description for entry in Sitemap(RESTRICTED_PAGES, user).entries]

    assert get_descriptions(AnonymousUser()) == ["Start"]
    assert get_descriptions(User()) == ["Start", "Account", "Account again", "Invoices"]
    assert "/admin/auth/user/<object_id>/change/ - A user" in str(
        Sitemap(RESTRICTED_PAGES, User(is_staff=True))
    )
    with pytest.raises(ToolError) as raised:
        Sitemap(RESTRICTED_PAGES, AnonymousUser()).resolve_path("/account/", CURRENT_URL)
    assert str(raised.value).endswith("These are:\n/ - Start")
    settings.MIDDLEWARE = ["django.contrib.auth.middleware.LoginRequiredMiddleware"]
    assert get_descriptions(AnonymousUser()) == []


def test_sitemap_function_receives_the_user():
    agent = WebAgent(sitemap=lambda ctx: {"home": "Start"} if ctx.user.is_staff else {})
    assert "navigate" not in agent.get_available_tools(AgentContext(user=User()), present=True)
    assert (
        "/ - Start"
        in agent.get_available_tools(AgentContext(user=User(is_staff=True)), present=True)[
            "navigate"
        ].description
    )


def test_url_names_include_the_script_prefix():
    set_script_prefix("/shop/")
    try:
        sitemap = Sitemap({"page": "A page"}, AnonymousUser())
        assert str(sitemap) == "/shop/p/<name>/ - A page"
        assert sitemap.resolve_path("/shop/p/help/", CURRENT_URL) == "/shop/p/help/"
    finally:
        set_script_prefix("/")


def test_unknown_url_name_raises_improperly_configured():
    with pytest.raises(ImproperlyConfigured, match="'cart', which is not a URL name"):
        Sitemap({"cart": "The cart"}, AnonymousUser())


def test_unknown_url_name_fails_the_system_check(db, site):
    web_agent = WebAgent(sitemap={"cart": "The cart"})
    for agent in (web_agent, TaskAgent(system_prompt="Help.", tools=[web_agent.as_tool()])):
        site.set_agent(agent)
        assert [message for message in run_checks() if "'cart'" in str(message.hint)]
