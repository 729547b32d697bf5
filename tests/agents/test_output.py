"""`output_type=` and `store=False`, on every form of `ask`."""

import pytest
from asgiref.sync import async_to_sync
from django.db import transaction
from pydantic import BaseModel, field_validator

from dddk_django import (
    AgentSession,
    DddkError,
    InputRequired,
    IntentEvent,
    InvalidOutput,
    LLMError,
    TaskAgent,
    tool,
)
from dddk_django.models import Intent, Turn
from dddk_django.pieces import Text
from tests.site.models import Product

pytestmark = pytest.mark.django_db(transaction=True)
VALID = '{"sku": "g1", "quantity": 2}'


class Line(BaseModel):
    sku: str
    quantity: int

    @field_validator("sku")
    @classmethod
    def require_product(cls, sku):
        if not Product.objects.filter(sku=sku).exists():
            raise ValueError("no product has this SKU")
        return sku


def count_products() -> int:
    return Product.objects.count()


def show_note(ctx):
    return ctx.agent_session.present(Text(text="A private note"))


@tool(confirm=True)
def place_order() -> str:
    return "Placed."


agent = TaskAgent(system_prompt="", tools=[count_products, show_note, place_order])


def call_stream_ask(text, **options):
    return list(agent.stream_ask(text, **options))[-1].output


@async_to_sync
async def call_astream_ask(text, **options):
    return [chunk async for chunk in agent.astream_ask(text, **options)][-1].output


FORMS = {
    "ask": agent.ask,
    "ask in atomic": transaction.atomic(agent.ask),
    "aask": async_to_sync(agent.aask),
    "stream_ask": call_stream_ask,
    "astream_ask": call_astream_ask,
}


@pytest.mark.parametrize("store", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_invalid_answer_is_corrected_once(model, products, customer, form, store):
    model.will_call("count_products").will_say('{"sku": "none", "quantity": "two"}')
    model.will_say(f"```json\n{VALID}\n```")
    line = FORMS[form]("Two kits", output_type=Line, store=store, user=customer)
    assert line.model_dump() == {"sku": "g1", "quantity": 2}
    assert model.results == ["3"]
    correction = model.requests[-1].messages[-1].text
    assert "sku: Value error, no product has this SKU; quantity: Input should be" in correction
    assert (AgentSession.objects.exists(), Turn.objects.exists()) == (store, store)
    assert IntentEvent.objects.filter(kind=Intent.LLM_CALL).count() == 3
    assert store or IntentEvent.objects.count() == 3


def test_second_invalid_answer_raises_and_leaves_the_session_usable(model, products):
    session = AgentSession.objects.named("orders")
    model.will_say("Two kits.").will_say("I said two kits.").will_say("Hello.")
    with pytest.raises(InvalidOutput, match="not a valid Line") as error:
        agent.ask("Two kits", output_type=Line, session=session)
    assert error.value.text == "I said two kits."
    assert agent.ask("Hello", session=session) == "Hello."
    assert "JSON" not in repr(model.requests[-1])


@pytest.mark.parametrize(
    ("output_type", "text", "expected"), [(list[int], "[1, 2]", [1, 2]), (int | None, "null", None)]
)
def test_other_types_are_validated(model, output_type, text, expected):
    model.will_say(text)
    assert agent.ask("Count", output_type=output_type) == expected


def test_resume_returns_the_output(model, products):
    model.will_call("place_order").will_say(VALID)
    with pytest.raises(InputRequired) as error:
        agent.ask("Order two kits", output_type=Line)
    assert agent.resume(error.value.wait, True, output_type=Line).quantity == 2


def test_unstored_run_stores_nothing_however_it_ends(model):
    model.will_call("show_note").will_say("Sorry.").will_call("place_order")
    assert agent.ask("Show it", store=False) == "Sorry."
    with pytest.raises(DddkError, match="store=False cannot be resumed"):
        agent.ask("Order it", store=False)
    model.will_call("count_products").will_fail()
    with pytest.raises(LLMError):
        agent.ask("Count", store=False)
    assert not AgentSession.objects.exists()
    assert set(IntentEvent.objects.values_list("kind", flat=True)) == {Intent.LLM_CALL}


def test_invalid_options_are_refused_before_the_model_call(model):
    with pytest.raises(DddkError, match="cannot be combined"):
        agent.ask("Hello", store=False, session=AgentSession.objects.named("orders"))
    for output_type in (Product, {"type": "object"}):
        with pytest.raises(DddkError, match="output_type= must be"):
            agent.ask("Hello", output_type=output_type)
    assert (model.requests, Turn.objects.count()) == ([], 0)
