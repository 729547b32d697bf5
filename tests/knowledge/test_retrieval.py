import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import connection
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dddk_django import AgentContext, AgentSession
from dddk_django.knowledge import Document, KnowledgeBase, ModelSource, embedding, retrieval
from dddk_django.models.knowledge import KnowledgeAnswer, Passage
from tests.knowledge.conftest import POLICIES, find_ids, run_index
from tests.site.models import Product
from tests.test_tracing import get_parent_names, get_spans  # noqa: F401

LANGUAGES = [
    Document("en", "Returns", "Opened grinders are returned for a refund."),
    Document("de", "Rückgabe", "Sie können die Mühlen nach dem Kauf bei uns umtauschen."),
    Document("es", "Devolución", "Puede pedir el reembolso de los molinillos.", language="es"),
    Document("zh", "退货政策", "已开封的磨豆机可以在三十天内退货。"),
    Document("ja", "配送", "ご注文の商品は二日以内にお届けします。"),
    Document("th", "การจัดส่ง", "เราจัดส่งสินค้าภายในสองวัน"),
    Document("ko", "보증", "주전자는 보증기간이 2년입니다."),
    Document("hi", "वारंटी", "केतली की वारंटी दो साल है।"),
    Document("ar", "الشحن", "نَشْحَنُ الطرود خلال يومين", language="ar"),
    Document("ru", "Гарантия", "На все чайники у нас есть гарантия на два года."),
    Document(7, "Kettles", "De\u00adscale the kettle monthly."),
]
QUERIES = {
    "RETURNING a grinder": "en",
    "ｇｒｉｎｄｅｒ": "en",
    "muhle": "de",
    "Mu\u0308hle": "de",
    "devolucion": "es",
    "磨豆机能退吗": "zh",
    "商品のお届けはいつ": "ja",
    "จัดส่งกี่วัน": "th",
    "보증기간은": "ko",
    "केतली": "hi",
    "طرود": "ar",
    "чайника": "ru",
    "descaling": 7,
}


def test_search_matches_stems_accents_and_unspaced_scripts(create_base):
    base = create_base(lambda: LANGUAGES)
    assert {query: find_ids(base, query)[0] for query in QUERIES} == QUERIES


def test_result_has_the_documents_fields(policies):
    (result,) = policies.search("Can I return an opened grinder?")
    assert (result.document_id, result.title, result.url) == ("returns", "Returns", "/returns/")
    assert result.text == POLICIES[0].text
    assert result.score > 0
    assert policies.search("Do you have a unicorn?") == []


@given(query=st.text(), limit=st.integers(0, 4))
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_any_query_gives_ordered_results_within_the_limit(policies, query, limit):
    scores = [result.score for result in policies.search(f"days {query}\0\ud800", limit=limit)]
    assert len(scores) in range(min(limit, 2), limit + 1)
    assert scores == sorted(scores, reverse=True)


def test_visitors_language_is_preferred(create_base):
    documents = [Document(code, "PayPal", "PayPal", language=code) for code in ("en", "de-at")]
    base = create_base(lambda: documents)
    assert find_ids(base, "paypal", ctx=AgentContext(locale="de")) == ["de-at", "en"]
    assert find_ids(base, "paypal", ctx=AgentContext(locale="en-gb")) == ["en", "de-at"]


def test_document_of_a_site_is_retrieved_only_there(create_base):
    base = create_base(lambda: [Document("a", "Returns", "Thirty days", site="a.example")])
    KnowledgeAnswer.objects.create(
        knowledge_base="help", question="Returns", answer="Ten days", site="b.example"
    )
    for site, expected in {"a.example": ["Thirty days"], "b.example": ["Ten days"], "": []}.items():
        ctx = AgentContext(agent_session=AgentSession(site=site))
        assert [result.text for result in base.search("returns", ctx=ctx)] == expected
    KnowledgeAnswer.objects.update(site="a.example")
    assert (
        base.search("returns", ctx=AgentContext(agent_session=AgentSession(site="b.example"))) == []
    )


def test_unlisted_base_names_the_setting(db):
    with pytest.raises(ImproperlyConfigured, match="KNOWLEDGE"):
        KnowledgeBase(sources=[]).search("returns")


@pytest.mark.django_db(transaction=True)
async def test_asearch_builds_a_missing_index(policies):
    assert [result.title for result in await policies.asearch("warranty")] == ["Warranty"]


@pytest.fixture(params=["no extension", "pgvector if it is available"])
def extension(request, db):
    if connection.vendor == "postgresql" and "pgvector" in request.param:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")
            if cursor.fetchone():
                cursor.execute("CREATE EXTENSION vector")  # The test's rollback drops it.


@pytest.mark.database
def test_hybrid_search_skips_invisible_rows(create_base, endpoint, extension):
    titles = {f"{number}": "Return" if number else "Return or ship" for number in range(60)}
    Product.objects.bulk_create(Product(sku=n, title=text, price=1) for n, text in titles.items())
    source = ModelSource(Product.objects.filter(in_stock=True), title="title", text="sku")
    base = create_base(source, embeddings="embeddings")
    run_index()
    Product.objects.exclude(sku="0").update(in_stock=False)
    assert [result.text for result in base.search("refund")] == ["0"]


def test_search_and_embedding_have_spans(create_base, endpoint, get_spans):  # noqa: F811
    base = create_base(lambda: POLICIES, embeddings="embeddings")
    run_index()
    base.search("refund")
    assert get_parent_names(get_spans())["embeddings topics"] == "retrieval help"


@pytest.mark.database
def test_hybrid_search_finds_synonyms_and_embeds_only_changes(create_base, endpoint, extension):
    documents = [*POLICIES, Document("long", "Care", "Wipe it. " * 130 + "\n\n" + "Dry it. " * 130)]
    base = create_base(lambda: documents, embeddings="embeddings")
    run_index()
    assert find_ids(base, "refund")[0] == "returns"
    assert find_ids(base, "is mine broken")[0] == "warranty"
    endpoint.requests.clear()
    run_index()
    assert endpoint.requests == []
    documents[-1] = Document("long", "Care", "Wipe it. " * 130 + "\n\n" + "We deliver. " * 20)
    run_index()
    assert endpoint.requests == [["Care\n\n" + ("We deliver. " * 20).strip(), "Care"]]
    assert find_ids(base, "refund")[0] == "returns"
    assert set(find_ids(base, "ship", limit=2)) == {"shipping", "long"}


@pytest.mark.parametrize(
    "status, body", [(401, b"secret-key-1"), (200, b"<html>"), (200, b'{"data": []}')]
)
def test_search_is_lexical_when_the_endpoint_fails(create_base, endpoint, caplog, status, body):
    base = create_base(lambda: POLICIES, embeddings="embeddings")
    run_index()
    endpoint.success_count, endpoint.error_status, endpoint.error_body = 0, status, body
    assert find_ids(base, "grinder") == ["returns"]
    assert "The search is lexical" in caplog.text
    assert "secret-key-1" not in caplog.text


def test_only_one_search_waits_for_an_unresponsive_endpoint(
    create_base, endpoint, monkeypatch, caplog
):
    base = create_base(lambda: POLICIES, embeddings="embeddings")
    run_index()
    monkeypatch.setattr(retrieval, "EMBEDDING_TIMEOUT_SECONDS", 0.05)
    endpoint.may_respond.clear()
    assert find_ids(base, "grinder") == find_ids(base, "grinder") == ["returns"]
    assert caplog.text.count("No response within") == 1


@pytest.mark.database
def test_failed_embedding_resumes(create_base, endpoint, extension, monkeypatch):
    monkeypatch.setattr(embedding, "PASSAGES_PER_REQUEST", 1)
    base = create_base(lambda: POLICIES, embeddings="embeddings")
    endpoint.success_count = 1
    with pytest.raises(CommandError, match="HTTP 401"):
        run_index()
    endpoint.requests.clear()
    endpoint.success_count = 100
    for query, expected in {
        "return": "returns",
        "ship": "shipping",
        "warranty": "warranty",
    }.items():
        assert find_ids(base, query)[0] == expected
    endpoint.requests.clear()
    run_index()
    assert len(endpoint.requests) == 2
    assert not Passage.objects.filter(embedding_key=0).exists()
