"""Staff filter the admin by site, and see only the sites that `ADMIN_SITES` returns."""

import json
import re

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.urls import reverse

from dddk_django import AgentSession, track
from dddk_django.analytics.aggregation import aggregate_new_events
from dddk_django.analytics.drilldown import NAMED_DRILLDOWNS, get_drilldown_name
from dddk_django.analytics.increments import ANSWERS
from dddk_django.conversations.cases import enqueue_case, open_case
from dddk_django.conversations.log import write_session
from dddk_django.models import Intent, IntentEvent, Turn
from dddk_django.models.rollups import Rollup, Topic
from dddk_django.sites.resolution import Site, activate_site
from tests.admin.helpers import load_dashboard, load_sessions, reverse_admin

pytestmark = pytest.mark.database
LISTS = ["agentsession_changelist", "intentevent_changelist", "turn_changelist"]


def get_staff_sites(request):
    return json.loads(request.user.last_name)


@pytest.fixture
def allow_sites(override_config, admin_user):
    def store_sites(sites):
        override_config(ADMIN_SITES=f"{__name__}.get_staff_sites")
        admin_user.last_name = json.dumps(sites)
        admin_user.save()

    return store_sites


def create_conversation(word, user, pick_count):
    """Return a session on the site `word`.test, in which every text has `word`."""

    def append_activity(change):
        change.session.title, change.session.agent = f"{word} title", f"{word}-agent"
        enqueue_case(change, open_case(change))
        change.append_turn(Turn.Kind.USER, f"{word} parcel")
        change.record_intent(Intent.ASKED, question=f"{word} question")
        change.record_intent(Intent.LLM_CALL, payload={"model": f"{word}-model"})
        change.record_intent(Intent.TOOL_FAILED, question=f"{word}_tool", answer="error")
        for _ in range(pick_count):  # Both sites have this question and value.
            fields = {"question": "Which?", "answer": "1", "payload": {"label": f"{word} label"}}
            change.record_intent(Intent.ANSWERED, via="gesture", **fields)

    session = AgentSession.objects.named("support", user, site=f"{word}.test")
    write_session(session, append_activity)
    with activate_site(Site(session.site)):
        track(f"{word}_event")
    return session


@pytest.fixture
def sessions(customer):
    return create_conversation("apple", customer, 1), create_conversation("quince", customer, 3)


def get_text(client, name, **params):
    response = client.get(reverse_admin(name) if "/" not in name else name, params)
    assert response.status_code == 200
    return response.getvalue().decode()


def list_pages():
    """Return the URL and parameters of every page that lists data."""
    paths = [(*ANSWERS, "quince question"), (*ANSWERS, "Which?", "1")]
    figures = [*NAMED_DRILLDOWNS, *map(get_drilldown_name, paths)]
    return [
        *((name, {}) for name in ("dashboard", "inbox", *LISTS)),
        *((reverse_admin("export", extension), {}) for extension in ("csv", "jsonl")),
        *((name, {"q": "parcel"}) for name in (LISTS[0], LISTS[2])),
        (LISTS[0], {"q": "customer"}),
        (LISTS[0], {"status": "waiting"}),
        *(
            (name, {"figure": figure})
            for name in LISTS[:2]
            for figure in figures[:2] + figures[-2:]
        ),
    ]


@pytest.mark.parametrize("is_aggregated", [False, True])
def test_no_page_shows_another_site(admin_client, sessions, allow_sites, is_aggregated):
    allow_sites(["Apple.test:8000"])
    pages = list_pages()
    if is_aggregated:
        aggregate_new_events()
    else:
        pages.reverse()  # The dashboard aggregates.
    texts = [get_text(admin_client, name, **params) for name, params in pages]
    assert [page for page, text in zip(pages, texts, strict=True) if "quince" in text] == []
    assert sum("apple" not in text for text in texts) == 0


def test_site_parameter_cannot_widen_access(admin_client, sessions, allow_sites):
    allow_sites(["apple.test"])
    for name, params in list_pages():
        text = get_text(admin_client, name, **params, site="quince.test")
        assert not re.search(r"quince(?!\.test)", text), (name, params)


def test_other_sites_object_is_not_found(admin_client, sessions, allow_sites):
    allow_sites(["apple.test"])
    pk, query = sessions[1].pk, {"version": 0, "after": 0, "upto": 9}
    for name in ("transcript_news", "transcript_earlier"):
        assert admin_client.get(reverse_admin(name, pk), query).status_code == 404
    for action in ("reply", "take_over", "hand_back"):
        data = {"action": action, "text": "Hello"}
        assert admin_client.post(reverse_admin("transcript_act", pk), data).status_code == 404
    rows = {"agentsession": sessions[1], "turn": sessions[1].turns.first()}
    rows["intentevent"] = IntentEvent.objects.get(kind="quince_event")
    for model, row in rows.items():
        for view in ("change", "history", "delete"):
            response = admin_client.get(reverse_admin(f"{model}_{view}", row.pk))
            assert response.status_code in (302, 403)
    data = {"action": "delete_selected", "post": "yes", "select_across": "1"}
    admin_client.post(reverse_admin(LISTS[0]), data | {"_selected_action": [pk]})
    assert list(AgentSession.objects.all()) == [sessions[1]]


def test_user_with_a_session_on_another_site_cannot_be_deleted(
    admin_client, sessions, allow_sites, customer
):
    allow_sites(["apple.test"])
    url = reverse("admin:auth_user_delete", args=[customer.pk])
    assert "quince" not in get_text(admin_client, url)
    assert admin_client.post(url, {"post": "yes"}).status_code == 403


@pytest.mark.parametrize(
    ("sites", "params", "expected_count", "expected_label"),
    [
        ("__all__", {}, 4, "quince label"),
        ("__all__", {"site": "apple.test"}, 1, "apple label"),
        (["apple.test"], {}, 1, "apple label"),
        (["apple.test", "quince.test"], {}, 4, "quince label"),
        (["apple.test", "quince.test"], {"site": "quince.test"}, 3, "quince label"),
        ([None], {}, 0, None),
    ],
)
def test_figures_and_their_links_follow_the_sites(
    admin_client, sessions, allow_sites, sites, params, expected_count, expected_label
):
    allow_sites(sites)
    tiles, context = load_dashboard(admin_client, **params)
    assert tiles["Answers"].value == str(expected_count)
    options = [option for card in context["answers"]["questions"] for option in card["options"]]
    assert [option["label"] for option in options] == [expected_label] * bool(expected_count)
    listed_sessions = load_sessions(admin_client, tiles["Answers"].url)
    assert len(listed_sessions) == {0: 0, 1: 1, 3: 1, 4: 2}[expected_count]
    assert ("dddk-budget" in get_text(admin_client, "dashboard")) == (sites == "__all__")


@pytest.mark.parametrize("name", ["dashboard", *LISTS])
def test_filter_is_offered_only_for_several_sites(admin_client, customer, name):
    create_conversation("apple", customer, 1)
    assert not re.search('name="site"|site=', get_text(admin_client, name))
    create_conversation("quince", customer, 1)
    assert re.search('name="site"|site=', get_text(admin_client, name))
    text = get_text(admin_client, name, site="apple.test")
    assert re.search("apple (title|parcel|question)", text)
    assert not re.search("quince (title|parcel|question)", text)


@pytest.mark.parametrize("result", [None, "apple.test", 3])
def test_hook_that_returns_no_list_grants_nothing(admin_client, allow_sites, result):
    allow_sites(result)
    with pytest.raises(ImproperlyConfigured, match="must return a list of sites"):
        admin_client.get(reverse_admin("inbox"))


def test_deletion_removes_the_rollups_of_one_site(sessions):
    aggregate_new_events()
    sessions[1].delete()
    IntentEvent.objects.filter(site="quince.test").delete()
    assert set(Rollup.objects.values_list("site", flat=True)) == {"apple.test"}
    assert not Topic.objects.filter(text__contains="quince").exists()
