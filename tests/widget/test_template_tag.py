import re

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.http import QueryDict
from django.template import Context, Template
from django.utils import timezone, translation

from dddk_django.widget.ticket import Ticket


def render_widget_tag(arguments="", **context):
    return Template(f"{{% load dddk %}}{{% dddk_widget {arguments} %}}").render(Context(context))


def parse_form_data(html):
    return QueryDict(re.search('data-form="(.*?)"', html)[1].replace("&amp;", "&"))


def test_tag_adds_no_query_cookie_or_vary_header(client):
    response = client.get("/")  # Without the `db` fixture, any query raises.
    assert b"<dddk-widget" in response.content
    assert not response.cookies
    assert "Cookie" not in response["Vary"]


def test_ticket_contains_the_agent_session_language_and_time_zone():
    with translation.override("de"), timezone.override("Asia/Taipei"):
        signed_ticket = parse_form_data(render_widget_tag('session="help"'))["ticket"]
    assert Ticket.from_signed_string(signed_ticket) == Ticket(
        "support", "help", "de", "Asia/Taipei"
    )


def test_unknown_agent_error_lists_the_configured_agents():
    with pytest.raises(ImproperlyConfigured, match=r"'biling'.*which has: support"):
        render_widget_tag('agent="biling"')


def test_tag_uses_djangos_csp_nonce():
    assert 'nonce="abc"' in render_widget_tag(csp_nonce="abc")


def test_tag_arguments_override_settings_even_when_empty(client, db, override_config):
    override_config(WIDGET={"TITLE": "Beans", "NOTE": "A note", "STARTERS": ["Where?"]})
    form_data = parse_form_data(render_widget_tag('note="" starters=none', none=[]))
    html = client.post(
        "/dddk/open/", dict(form_data.lists()), headers={"Origin": "http://testserver"}
    ).text
    assert [text in html for text in ("Beans", "A note", "Where?")] == [True, False, False]
