import random
import threading

import pytest
from django.contrib.auth.models import Group, User
from django.core import checks, serializers
from django.core.management import CommandError
from django.db import transaction
from django.tasks import default_task_backend

from dddk_django import AgentContext, AgentSession
from dddk_django.knowledge import Document, FileSource, ModelSource, indexing, receivers
from dddk_django.models.knowledge import Passage
from tests.knowledge.conftest import POLICIES, find_ids, run_index, wait_for_background_jobs
from tests.site.models import Order, Product

pytestmark = pytest.mark.database


def create_product_source(**options):
    return ModelSource(Product.objects.filter(in_stock=True), title="title", text="sku", **options)


@pytest.fixture
def long_save_timeout(monkeypatch):
    monkeypatch.setattr(receivers, "SAVE_WAIT_SECONDS", 60)


def test_command_indexes_only_changes(create_base):
    documents = list(POLICIES)
    base = create_base(lambda: documents)
    assert "help: 3 indexed, 0 unchanged, 0 removed, 0 skipped." in run_index()
    documents[:2] = [Document("returns", "Returns", "Exchanges only."), POLICIES[2]]
    output = run_index("help")
    assert "help: 1 indexed, 1 unchanged, 1 removed, 1 skipped." in output
    assert "warranty: Its id is not unique." in output
    assert find_ids(base, "grinder parcels") == []
    assert find_ids(base, "exchange") == ["returns"]
    with pytest.raises(CommandError, match=r"no alias 'faq'\. It has: help"):
        run_index("faq")


def test_interrupted_run_keeps_the_index_and_resumes(create_base, monkeypatch):
    monkeypatch.setattr(indexing, "PASSAGES_PER_TRANSACTION", 1)
    failures, found_meanwhile = [OSError("unreachable")], []

    def get_documents():
        yield from POLICIES[:2]
        found_meanwhile.append(find_ids(base, "grinder"))
        if failures:
            raise failures.pop()
        yield POLICIES[2]

    base = create_base(get_documents)
    with pytest.raises(CommandError, match="get_documents: OSError: unreachable"):
        run_index()
    assert "1 indexed, 2 unchanged" in run_index()
    failures.append(OSError())
    with pytest.raises(CommandError):
        run_index()
    assert Passage.objects.count() == 3
    assert found_meanwhile == [["returns"]] * 3


def test_cached_index_follows_random_changes(create_base):
    generator, words = random.Random(1), ["apple", "brick", "cloud", "drum"]
    texts = {number: generator.choice(words) for number in range(60)}
    base = create_base(lambda: [Document(number, "", text) for number, text in texts.items()])
    for _ in range(12):
        texts[generator.randrange(70)] = generator.choice(words)
        del texts[generator.choice(list(texts))]
        run_index()
        for word in words:
            expected = [number for number, text in sorted(texts.items()) if text == word]
            assert sorted(find_ids(base, word, limit=100)) == expected


def test_search_indexes_a_source_that_was_added(create_base, products):
    assert find_ids(create_base(lambda: POLICIES), "burr") == []
    base = create_base(lambda: POLICIES, create_product_source())
    assert find_ids(base, "burr") == [products[1].pk]


@pytest.mark.django_db(transaction=True)
def test_saved_and_deleted_rows_update_the_index(create_base, long_save_timeout):
    base = create_base(create_product_source())
    run_index()
    with pytest.raises(ZeroDivisionError), transaction.atomic():
        Product.objects.create(sku="r1", title="Rolled back", price=1).pk / 0
    product = Product.objects.create(sku="k1", title="Kettle", price=1)
    assert find_ids(base, "kettle rolled") == [product.pk]
    product.title = "Teapot"
    product.save()
    assert (find_ids(base, "kettle"), find_ids(base, "teapot")) == ([], [product.pk])
    product.delete()
    assert not Passage.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_save_is_not_blocked_by_indexing_or_embedding(create_base, endpoint, monkeypatch, caplog):
    monkeypatch.setattr(receivers, "SAVE_WAIT_SECONDS", 0.01)
    may_continue = threading.Event()

    def get_url(product):
        assert may_continue.wait(60)
        return f"/{1 / product.price}/"

    base = create_base(create_product_source(url=get_url), embeddings="embeddings")
    run_index()
    endpoint.may_respond.clear()
    Product.objects.create(sku="f1", title="Free return", price=0)
    product = Product.objects.create(sku="k1", title="Return label", price=1)
    may_continue.set()
    receivers.row_worker.wait_until_idle()
    assert find_ids(base, "return") == [product.pk]
    assert "ZeroDivisionError" in caplog.text or "DivisionByZero" in caplog.text
    endpoint.may_respond.set()
    wait_for_background_jobs()
    assert find_ids(base, "refund") == [product.pk]


def test_save_enqueues_a_task_for_a_worker(
    create_base, settings, django_capture_on_commit_callbacks
):
    settings.TASKS = {"default": {"BACKEND": "django.tasks.backends.dummy.DummyBackend"}}
    base = create_base(create_product_source())
    run_index()
    with django_capture_on_commit_callbacks(execute=True):
        product = Product.objects.create(sku="k1", title="Kettle", price=1)
    assert find_ids(base, "kettle") == []
    (result,) = default_task_backend.results
    result.task.call(*result.args)
    assert find_ids(base, "kettle") == [product.pk]


def test_transaction_enqueues_one_task(create_base, settings, django_capture_on_commit_callbacks):
    settings.TASKS = {"default": {"BACKEND": "django.tasks.backends.dummy.DummyBackend"}}
    base = create_base(create_product_source())
    run_index()
    with django_capture_on_commit_callbacks(execute=True):
        ids = [Product.objects.create(sku=n, title="Kettle", price=1).pk for n in range(3)]
    (result,) = default_task_backend.results
    result.task.call(*result.args)
    assert sorted(find_ids(base, "kettle")) == ids


@pytest.mark.parametrize("is_reverse", [False, True])
def test_many_to_many_change_updates_the_index(
    create_base, django_capture_on_commit_callbacks, is_reverse
):
    user, group = User.objects.create(username="kettle"), Group.objects.create(name="kettle")
    rows, field = User.objects.exclude(groups=None), "username"
    if is_reverse:
        rows, field = Group.objects.exclude(user=None), "name"
    base = create_base(ModelSource(rows, title=field, text=field))
    run_index()
    with django_capture_on_commit_callbacks(execute=True):
        user.groups.add(group)
    assert find_ids(base, "kettle") == [(group if is_reverse else user).pk]
    with django_capture_on_commit_callbacks(execute=True):
        group.user_set.remove(user)
    assert not Passage.objects.exists()


def test_deployments_with_different_site_ids_have_separate_indexes(create_base, settings):
    def get_documents():
        yield Document(settings.SITE_ID, "Returns", "Thirty days")

    for settings.SITE_ID in (1, 2):
        create_base(get_documents)
        run_index()
    settings.SITE_ID = 1
    assert find_ids(create_base(get_documents), "returns") == [1]


def test_stale_index_returns_only_visible_rows(create_base):
    rows = [Product(sku=f"{n}", title="Kettle" + " a" * n, price=1) for n in range(30)]
    Product.objects.bulk_create(rows)
    base = create_base(create_product_source())
    run_index()
    Product.objects.exclude(sku__in=["28", "29"]).update(in_stock=False)
    assert [result.text for result in base.search("kettle")] == ["28", "29"]


def test_queryset_function_selects_rows_for_each_visitor(create_base, order, caplog):
    Order.objects.create(customer=order.customer, number="other", status="b.example")
    Order.objects.filter(pk=order.pk).update(status="a.example")

    def get_orders(ctx):
        return Order.objects.filter(status=ctx.agent_session.site)

    base = create_base(ModelSource(get_orders, title="customer__username", text="number"))
    ctx = AgentContext(agent_session=AgentSession(site="a.example"))
    assert find_ids(base, "customer", ctx=ctx) == [order.pk]
    assert find_ids(base, "customer") == []
    assert "its queryset failed" in caplog.text


def test_function_that_needs_a_user_asks_for_the_rows_to_index(create_base, order):
    def get_orders(ctx):
        return ctx.user.order_set.all()

    create_base(ModelSource(get_orders, title="number", text="status"))
    with pytest.raises(CommandError, match="Pass indexed="):
        run_index()
    source = ModelSource(get_orders, title="number", text="status", indexed=Order.objects.all())
    ctx = AgentContext(user=order.customer)
    assert find_ids(create_base(source), "12345", ctx=ctx) == [order.pk]


def test_passages_survive_dumpdata(create_base, endpoint):
    create_base(lambda: POLICIES, embeddings="embeddings")
    run_index()
    passages = list(Passage.objects.all())
    loaded = serializers.deserialize("json", serializers.serialize("json", passages))
    assert [item.object.embedding for item in loaded] == [item.embedding for item in passages]
    assert len(passages[0].embedding) == 16


def test_checks_name_each_mistake(create_base, override_config, tmp_path):
    def get_messages():
        return {message.id: message.msg for message in checks.run_checks(tags=["dddk_django"])}

    create_base(FileSource(tmp_path / "missing"), embeddings="vectors")
    assert "is not a directory" in get_messages()["dddk_django.W030"]
    assert "'vectors'" in get_messages()["dddk_django.E003"]
    create_base(ModelSource(Product.objects.all(), title="title", text="body"))
    assert "has no field, property or method 'body'" in get_messages()["dddk_django.W030"]
    override_config(KNOWLEDGE={"help": "tests.site.agents.support"})
    assert "not a KnowledgeBase" in get_messages()["dddk_django.E002"]
