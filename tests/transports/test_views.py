import gzip

import pytest
from django.db import connection
from django.utils import translation

from dddk_django.widget.assets import get_bundle
from dddk_django.widget.ticket import Ticket

SAME_ORIGIN_HEADERS = {"Origin": "http://testserver"}
VALID_FORM_DATA = {"ticket": Ticket("support", "support", "en", "UTC").to_signed_string()}


def test_open_view_sets_a_visitor_id_and_uses_the_tickets_language(client, db, override_config):
    override_config(WIDGET={"TITLE": translation.gettext_lazy("Monday")})
    ticket = Ticket("support", "support", "de", "UTC").to_signed_string()
    response = client.post("/dddk/open/", {"ticket": ticket}, headers=SAME_ORIGIN_HEADERS)
    assert "Montag" in response.text
    assert client.session["dddk_visitor"]


@pytest.mark.parametrize(
    ("data", "headers", "expected_status"),
    [
        (VALID_FORM_DATA, {"Origin": "http://elsewhere.example"}, 403),
        (VALID_FORM_DATA, {}, 403),
        ({"ticket": "invalid"}, SAME_ORIGIN_HEADERS, 400),
    ],
)
def test_open_view_rejects_a_foreign_origin_or_invalid_ticket(
    client, data, headers, expected_status
):
    response = client.post("/dddk/open/", data, headers=headers)
    assert (response.status_code, dict(response.cookies)) == (expected_status, {})


def test_http_request_to_the_socket_url_names_with_dddk(client):
    assert "with_dddk" in client.get("/dddk/dddk-socket/").text


def test_assets_are_gzipped_immutable_and_served_without_a_transaction(client, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)
    url = get_bundle().get_url("widget/app.js")
    response = client.get(url, headers={"Accept-Encoding": "gzip, br"})
    assert gzip.decompress(response.content) == client.get(url).content
    assert "immutable" in response["Cache-Control"]
    assert client.get("/dddk/assets/older/widget/app.js")["Cache-Control"] == "no-cache"
    assert client.get(get_bundle().get_url("missing.js")).status_code == 404


def test_host_static_file_overrides_an_asset_unminified_under_a_new_url(client, settings, tmp_path):
    original_url = get_bundle().get_url("custom.css")
    (tmp_path / "dddk_django").mkdir()
    (tmp_path / "dddk_django/custom.css").write_text("  .tile { color: red }")
    settings.STATICFILES_DIRS = [tmp_path]
    assert get_bundle().get_stylesheet_urls()[-1] != original_url
    assert client.get(get_bundle().get_stylesheet_urls()[-1]).text == "  .tile { color: red }"
