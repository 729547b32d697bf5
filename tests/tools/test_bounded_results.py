"""A tool's return value is read only up to `TOOL_RESULT_LENGTH`."""

import dataclasses
import itertools
import json
import tracemalloc
from collections.abc import Iterable
from decimal import Decimal

import pytest
from django.db.models.signals import post_init
from django.test import override_settings
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel
from pydantic_core import to_json

from dddk_django import ToolError, tool
from dddk_django.models import Turn
from dddk_django.testing import Conversation
from dddk_django.text import make_storable
from dddk_django.tools import serialize_result
from tests.site.models import Product

TRUNCATION_NOTE = "\n[The result was cut here"
UNSTORABLE_TEXT = "a\ud800b\x00"


class Page(BaseModel):
    numbers: Iterable[int] = ()
    notes: dict[str, str] = {}


@dataclasses.dataclass
class Report:
    rows: object


async def generate_rows():
    for index in itertools.count():
        yield {"index": index}


@pytest.fixture
def call_tool(agent_factory, model):
    def get_result(function, **options):
        model.will_call("run").will_say("Done.")
        assert agent_factory(tool(function, name="run", **options)).ask("Go") == "Done."
        return model.results[-1]

    return get_result


LARGE_VALUE_FACTORIES = {
    "string": lambda: "x" * 20_000_000,
    "bytes": lambda: [b"x" * 20_000_000],
    "key": lambda: {"x" * 20_000_000: 1},
    "list": lambda: [[]] * 2_000_000,
    "shared_references": lambda: [[["x" * 50] * 1_000] * 1_000] * 1_000,
    "range": lambda: {"numbers": range(10**30)},
    "iterator": itertools.count,
    "nested_iterators": lambda: (itertools.repeat("") for _ in itertools.count()),
    "dataclass": lambda: Report(itertools.count()),
    "pydantic_model": lambda: Page(numbers=itertools.count()),
}


@pytest.mark.parametrize("name", LARGE_VALUE_FACTORIES)
def test_large_value_is_truncated_in_bounded_memory(name, override_config):
    override_config(LIMITS={"TOOL_RESULT_LENGTH": 1_000})
    value = LARGE_VALUE_FACTORIES[name]()
    serialize_result(None)
    tracemalloc.start()
    try:
        text = serialize_result(value).text
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert text.index(TRUNCATION_NOTE) == 1_000
    assert peak_bytes < 1_000_000


@pytest.mark.parametrize("function", [generate_rows, lambda: {"rows": generate_rows()}])
def test_endless_async_iterator_is_truncated(call_tool, override_config, function):
    override_config(LIMITS={"TOOL_RESULT_LENGTH": 200})
    result = call_tool(function)
    assert '[{"index":0},{"index":1},' in result
    assert TRUNCATION_NOTE in result


@pytest.mark.database
def test_async_generator_can_query(call_tool, products):
    async def generate_products():
        async for product in Product.objects.order_by("sku").aiterator():
            yield Product.objects.filter(pk=product.pk).values_list("sku", flat=True)

    assert json.loads(call_tool(generate_products)) == [["g1"], ["g2"], ["g3"]]


def test_truncated_generator_is_closed_and_its_event_is_bounded(call_tool):
    closed_generators = []

    def generate_numbers():
        try:
            yield from itertools.count()
        finally:
            closed_generators.append(True)

    assert TRUNCATION_NOTE in call_tool(lambda: {"numbers": generate_numbers()}, event="counted")
    detail = Turn.objects.get(kind="tool").typed_data.effect.detail["detail"]
    assert (detail["numbers"][:2], detail["truncated"], closed_generators) == ([0, 1], True, [True])
    assert len(to_json(detail)) < 20_100


@pytest.mark.database
@pytest.mark.parametrize("is_raw", [False, True])
@pytest.mark.parametrize(("title_length", "max_row_count"), [(80, 25), (5, 525)])
def test_queryset_loads_few_rows(call_tool, override_config, title_length, max_row_count, is_raw):
    override_config(LIMITS={"TOOL_RESULT_LENGTH": 1_000})
    title = "x" * title_length
    Product.objects.bulk_create(Product(sku=str(n), title=title, price=1) for n in range(1_000))
    queryset = (
        Product.objects.raw("SELECT * FROM site_product") if is_raw else Product.objects.all()
    )
    loaded_rows = []

    def record_row(instance, **kwargs):
        loaded_rows.append(instance)

    post_init.connect(record_row, sender=Product)
    try:
        result = call_tool(lambda: {"pages": [queryset] * 50})
    finally:
        post_init.disconnect(record_row, sender=Product)
    assert result.index(TRUNCATION_NOTE) == 1_000
    assert 0 < len(loaded_rows) <= max_row_count


@pytest.mark.database
@pytest.mark.parametrize("row_count", [25, 26, 130])
def test_queryset_within_the_limit_is_complete(call_tool, row_count):
    Product.objects.bulk_create(Product(sku=str(index), price=1) for index in range(row_count))
    skus = json.loads(call_tool(lambda: Product.objects.values_list("sku", flat=True)))
    assert sorted(map(int, skus)) == list(range(row_count))


def raise_unstorable_error():
    raise ToolError(UNSTORABLE_TEXT)


@pytest.mark.database
@pytest.mark.parametrize(
    "function",
    [
        lambda: UNSTORABLE_TEXT,
        lambda: {UNSTORABLE_TEXT: [UNSTORABLE_TEXT]},
        lambda: {(UNSTORABLE_TEXT, 1): 1},
        lambda: {"product": Product(title=UNSTORABLE_TEXT)},
        lambda: Page.model_construct(numbers=iter(()), notes={UNSTORABLE_TEXT: UNSTORABLE_TEXT}),
        raise_unstorable_error,
    ],
    ids=["text", "dict", "tuple_key", "instance", "pydantic_model", "error"],
)
def test_unstorable_characters_are_replaced(call_tool, function):
    assert "a\ufffdb\ufffd" in call_tool(function, event="changed")


@pytest.mark.database
def test_unstorable_characters_in_an_approval_are_replaced(agent_factory, model):
    @tool(confirm=lambda: UNSTORABLE_TEXT)
    def save_note(note: str = UNSTORABLE_TEXT):
        return "Saved."

    model.will_call("save_note")
    html = Conversation(agent_factory(save_note)).say("Go").html
    assert html.count("a\ufffdb\ufffd") == 2


TEXTS = st.text(st.sampled_from('ab"\\\n台😀\x00\ud800'), max_size=12)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.dates() | TEXTS
VALUES = st.recursive(
    SCALARS | st.just(Decimal("1.50")),
    lambda values: st.lists(values) | st.dictionaries(st.text('ab"台', max_size=5), values),
    max_leaves=20,
)


def replace_lists_with_iterators(value):
    if isinstance(value, dict):
        return {key: replace_lists_with_iterators(item) for key, item in value.items()}
    return map(replace_lists_with_iterators, value) if isinstance(value, list) else value


@settings(max_examples=200)
@given(value=VALUES, limit=st.integers(1, 120), is_lazy=st.booleans())
def test_result_is_a_prefix_of_the_complete_json(value, limit, is_lazy):
    expected = make_storable(value)
    if not isinstance(value, str):
        expected = to_json(expected, inf_nan_mode="strings").decode()
    with override_settings(DDDK={"LIMITS": {"TOOL_RESULT_LENGTH": limit}}):
        result = serialize_result(replace_lists_with_iterators(value) if is_lazy else value)
    text, note, _ = result.text.partition(TRUNCATION_NOTE)
    assert (text, bool(note)) == (expected[:limit], len(expected) > limit)


def test_truncated_key_does_not_overwrite_an_earlier_key(override_config):
    override_config(LIMITS={"TOOL_RESULT_LENGTH": 14})
    assert serialize_result({"id": 12345, "id_type": None}).text.startswith('{"id":12345,"i')
