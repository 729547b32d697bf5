from datetime import timedelta
from random import Random

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from dddk_django.admin import changelist
from dddk_django.analytics.recording import track
from dddk_django.models import AgentSession, Case, Intent, IntentEvent, Turn
from dddk_django.models.lexicon import EventLexicon, Lexicon
from dddk_django.search import event_index, lexicon
from dddk_django.search.query import SearchTerm
from tests.admin.helpers import record_question, reverse_admin

pytestmark = pytest.mark.database


def create_session(*texts, **fields):
    """Return a session whose turns are an hour old, so that they can be indexed."""
    session, timestamp = AgentSession.objects.create(**fields), timezone.now() - timedelta(hours=1)
    for number, text in enumerate(texts):
        session.turns.create(number=number, kind=Turn.Kind.USER, text=text, created_at=timestamp)
    return session


@pytest.fixture
def search(admin_client, monkeypatch):
    monkeypatch.setattr(lexicon, "BLOCK_SIZE", 2)
    monkeypatch.setattr(event_index, "BLOCK_SIZE", 2)
    monkeypatch.setattr(changelist, "INDEXING_TIMEOUT_SECONDS", 600)

    def run_search(query, model_name="agentsession"):
        response = admin_client.get(reverse_admin(f"{model_name}_changelist"), {"q": query})
        return response.context["cl"].result_list

    return run_search


def test_search_ignores_case_accents_width_and_punctuation(search):
    queries_by_text = {
        "Где мой ЗАКАЗ?": [" заказ  где ", "«мой заказ»"],
        "¿Cuándo llega el envío?": ["envio", "CUANDO, envi\u0301o!"],
        "Die Straße, bitte": ["STRASSE", "straße", "„strasse bitte“"],
        "Un cafe\u0301 noir": ['"café noir"', '"cafe noir"'],
        "It doesn’t grind 100% [a^b\\]": ["doesn't", "100%", "%", "a^b\\", '"doesn’t', "["],
        "Go **coarse**, and\nsteep": ["“Go coarse, and steep”", "steep ?"],
        "A French press, a pour-over": ["french-press", '"pour over"', "pour-over"],
        "Has 7728957 shipped": ["#7728957", "７７２８９５７", "7728957?"],
        "我的訂單在哪裡？": ["訂單", "「訂單在哪」"],
        "long passage, " * 300: ["long passage, " * 300],
    }
    sessions = {text: create_session(text) for text in queries_by_text}
    create_session("and", "more")
    events = {text: track("x", question=text) for text in queries_by_text}
    for text, queries in queries_by_text.items():
        for query in queries:
            assert search(query) == [sessions[text]], query
            assert [turn.text for turn in search(query, "turn")] == [text], query
            assert search(query, "intentevent") == [events[text]], query
    assert Lexicon.objects.count() >= 4
    assert search('"coarse go"') == search("zebra") == search("zebra", "turn") == []


def test_search_matches_users_session_ids_and_events(search, django_user_model):
    user = django_user_model.objects.create(username="jm", first_name="José", email="j@shop.test")
    user_session, other_session = create_session("hello", "bye", user=user), create_session("hello")
    assert search("jose") == search("J@shop.test") == search("José hello bye") == [user_session]
    assert search(f"#{other_session.pk}") == [other_session]
    event = track("custom", question="Which ГРИНДЕР?", answer="Café")
    assert search("гриндер cafe!", "intentevent") == [event]


def test_search_matches_full_names_but_no_private_note(search, django_user_model):
    users = django_user_model.objects
    user = users.create(username="u1", first_name="María José", last_name="de la Cruz-Díaz")
    session, guest_session = create_session("hello", user=user), create_session("hello")
    create_session("hello", user=users.create(username="u2", first_name="María", last_name="Ruiz"))
    for query in ('"María José de la Cruz-Díaz"', "“jose de la cruz”", '"Cruz Diaz, Maria"'):
        assert search(query) == [session], query
    case = Case.objects.create(session=guest_session, guest_name="Ada King", guest_email="a@b.test")
    case.notes.create(text="fraud")
    assert search('"ada king"') == search("a@b.test") == [guest_session]
    assert search('"Ada Ruiz"') == search("fraud") == search("fraud", "intentevent") == []


def test_search_matches_labels_of_options_and_events(search, admin_client):
    session, dismissed = record_question(), record_question(answer="", options=[])
    asked, answered = session.intents.order_by("pk")
    timeout, vote = (
        track(Intent.TOOL_FAILED, answer="timeout"),
        track(Intent.FEEDBACK, answer="down"),
    )
    assert search('"burr grinder"') == search("Pour-over") == [session]
    for query, expected_events in {
        "Burr grinder": [answered, asked],
        '"pour over kit"': [asked],
        '"Question shown" burr': [asked],
        "timed out": [timeout],
        '"Not helpful"': [vote],
        "agent_feedback": [vote],
        "dismissed": [dismissed.intents.get(kind=Intent.ANSWERED)],
        "label": [],
    }.items():
        assert search(query, "intentevent") == expected_events, query
    url, headers = reverse_admin("intentevent_changelist"), {"accept-language": "de"}
    response = admin_client.get(url, {"q": "zeituberschreitung"}, headers=headers)
    assert response.context["cl"].result_list == [timeout]
    session.delete()
    assert not EventLexicon.objects.filter(labels__contains="burr").exists()


def test_event_search_equals_naive_scan_across_changes(search, monkeypatch):
    monkeypatch.setattr(event_index, "MAX_BLOCKS_PER_QUERY", 3)
    monkeypatch.setattr("dddk_django.admin.search.CANDIDATE_BATCH_SIZE", 2)
    monkeypatch.setattr("dddk_django.admin.search.MAX_CANDIDATE_BATCHES", 3)
    random = Random(2)

    def generate_text():
        return " ".join("".join(random.choices("xyz", k=2)) for _ in range(3))

    for _ in range(8):
        IntentEvent.objects.bulk_create(
            IntentEvent(kind="k", question=generate_text()) for _ in range(8)
        )
        deleted, edited = random.sample(list(IntentEvent.objects.order_by("pk")), 2)
        deleted.delete()
        edited.question = generate_text()
        edited.save()
        phrase, events = generate_text()[1:4], IntentEvent.objects.order_by("-pk")
        assert search(f'"{phrase}"', "intentevent") == [e for e in events if phrase in e.question]


@pytest.mark.parametrize("skips_index", [False, True])
def test_search_equals_naive_scan_across_inserts_and_deletions(search, monkeypatch, skips_index):
    if skips_index:
        monkeypatch.setattr(SearchTerm, "build_index_filter", lambda term: None)
    random, texts = Random(1), {}

    def generate_word():
        return "".join(random.choices("abc", k=3))

    for _ in range(8):
        for _ in range(4):
            turns = [
                f"{generate_word()}{generate_word()} {generate_word()}"
                for _ in range(random.randrange(4))
            ]
            texts[create_session(*turns).pk] = " ".join(turns)
        AgentSession.objects.filter(pk=(deleted_id := random.choice(list(texts)))).delete()
        del texts[deleted_id]
        words = generate_word(), generate_word()[:2]
        expected = {pk for pk, text in texts.items() if all(word in text for word in words)}
        assert {session.pk for session in search(" ".join(words))} == expected


def test_deleting_user_removes_their_words_from_index(search, customer):
    create_session("my", "secret", user=customer)
    create_session("some", "other", "words")
    assert search("secret") and Lexicon.objects.filter(words__contains="secret").exists()
    customer.delete()
    assert not Lexicon.objects.filter(words__contains="secret").exists()


def test_turn_that_commits_late_is_found(search):
    session = create_session("one", "two", "three", "four", "five")
    session.turns.update(created_at=timezone.now())
    late_turn = session.turns.get(text="one")
    Turn.objects.filter(pk=late_turn.pk).delete()
    assert search("one") == []
    late_turn.save()
    assert search("one") == [session]


def test_recount_reindexes_edited_turns(search):
    session = create_session("one", "two", "three")
    assert search("one") == [session]
    session.turns.filter(text="one").update(text="redacted")
    call_command("dddk_maintain", recount=True, verbosity=0)
    assert search("redacted") == [session]


def test_indexing_runs_outside_atomic_request(transactional_db, search, monkeypatch):
    atomic_flags = []
    monkeypatch.setitem(connection.settings_dict, "ATOMIC_REQUESTS", True)

    def record_atomic_flag(timeout_seconds):
        atomic_flags.append(connection.in_atomic_block)

    monkeypatch.setattr(changelist, "index_complete_blocks", record_atomic_flag)
    search("word")
    assert atomic_flags == [False]
