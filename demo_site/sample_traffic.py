"""Generate a month of synthetic conversations to populate the admin dashboard."""

import json
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random
from typing import Any

from django.db import transaction
from django.utils import timezone

from dddk_django.models import AgentSession, Case, Intent, IntentEvent, Notice, Turn

AGENT_ALIAS = "sample-data"  # The dashboard labels this alias as sample data.
Kind = Turn.Kind

GIFT_QUESTION = "Which gift suits them?"
BREW_QUESTION = "How do you brew at home?"
GRINDER_QUESTION = "Which grinder is it?"
RETURN_QUESTION = "Why are you sending it back?"
UPDATES_QUESTION = "How would you like your updates?"
# A model words one question in several ways. The dashboard still has one total for each product.
GIFT_WORDINGS = (GIFT_QUESTION, GIFT_QUESTION, "Which one would they like?")
COMMENTS = ("Sample: That is not what I asked.", "Sample: Too vague. I need a date.", "")
# Each question's options and their relative weights. SKUs are rendered as product cards.
OPTION_WEIGHTS = frozendict(
    {
        **dict.fromkeys(GIFT_WORDINGS, frozendict(g1=3, g2=5, g3=2)),
        BREW_QUESTION: {"Pour-over": 9, "French press": 5, "Espresso": 6, "Moka pot": 2},
        GRINDER_QUESTION: {"g2": 7, "g8": 4},
        RETURN_QUESTION: {"Arrived damaged": 3, "Changed my mind": 6, "Wrong item": 1},
        UPDATES_QUESTION: {"By email": 7, "By text message": 4, "No updates": 1},
    }
)
HELP_ANSWERS = frozendict(
    {
        "How long does shipping take?": "Most orders arrive in **3 to 5 working days**.",
        "Do you ship abroad?": "Our help pages list the countries we ship to, with the rates.",
        "How fine should I grind for a French press?": "Go **coarse**, and steep for four minutes.",
        "How should I store my beans?": (
            "Airtight, dark and at room temperature. Not in the fridge."
        ),
    }
)
UNANSWERED_QUESTIONS = ("Do you rent out espresso machines?", "Is there a barista course?")
HOUR_WEIGHTS = [1, 1, 1, 1, 1, 2, 4, 8, 11, 12, 10, 9, 10, 9, 8, 7, 7, 8, 9, 10, 9, 6, 4, 2]


@transaction.atomic
def seed_sample_traffic() -> None:
    """Create the sample conversations unless they exist. The catalog must be seeded first."""
    if AgentSession.objects.filter(agent=AGENT_ALIAS).exists():
        return
    random, now, surfaces = Random(7), timezone.now(), _render_surfaces()
    scenario_weights = {
        _simulate_gift_search: 9,
        _simulate_order_lookup: 8,
        _simulate_help_search: 6,
        _simulate_bean_advice: 4,
        _simulate_grinder_advice: 3,
        _simulate_return: 2,
        _simulate_cancellation: 2,
    }
    scenarios, weights = list(scenario_weights), list(scenario_weights.values())
    builders = []
    for days_ago in range(29, -1, -1):
        day = (now - timedelta(days=days_ago)).replace(minute=0, second=0)
        weekday_factor = 0.65 if day.weekday() > 4 else 1
        for _ in range(int((36 - days_ago / 2) * weekday_factor) + random.randrange(6)):
            hour = random.choices(range(24), HOUR_WEIGHTS)[0]
            started_at = day.replace(hour=hour) + timedelta(seconds=random.randrange(3_600))
            builder = ConversationBuilder(random, started_at, surfaces)
            random.choices(scenarios, weights)[0](builder)
            builder.session.closed_at = builder.session.updated_at
            if builder.session.updated_at < now:
                builders.append(builder)
    builders.append(escalated := ConversationBuilder(random, now - timedelta(minutes=4), surfaces))
    escalated.add_user_message("My grinder came with a cracked hopper. Can I talk to someone?")
    escalated.add_escalation("Sample: a burr grinder arrived with a cracked hopper.")

    AgentSession.objects.bulk_create(builder.session for builder in builders)
    Turn.objects.bulk_create(turn for builder in builders for turn in builder.turns)
    Case.objects.bulk_create(builder.case for builder in builders if builder.case)
    IntentEvent.objects.bulk_create(event for builder in builders for event in builder.events)


def _render_surfaces() -> dict[str, dict[str, Any]]:
    """Return each question's wait data, rendered in a temporary session."""
    session, surfaces = AgentSession.objects.named(AGENT_ALIAS), {}
    for question, values in OPTION_WEIGHTS.items():
        root: dict[str, Any] = {"kind": "ChoiceList", "label": question, "bind": "pick"}
        if question in (*GIFT_WORDINGS, GRINDER_QUESTION):
            root |= {"kind": "OptionGroup", "options": [{"sku": sku} for sku in values]}
        else:
            root["options"] = [{"value": value, "label": value} for value in values]
        data = session.present({"root": root}).data
        surfaces[question] = {key: data[key] for key in ("type", "placement", "options", "html")}
    session.delete()
    return surfaces


class ConversationBuilder:
    """A builder for the turns and intent events that a real conversation would store."""

    def __init__(self, random: Random, started_at: datetime, surfaces: dict[str, Any]) -> None:
        self.random, self.surfaces = random, surfaces
        self.session = AgentSession(
            name=AGENT_ALIAS,
            agent=AGENT_ALIAS,
            visitor="sample",
            created_at=started_at,
            updated_at=started_at,
        )
        self.turns: list[Turn] = []
        self.events: list[IntentEvent] = []
        self.case: Case | None = None

    def sample_boolean(self, probability: float) -> bool:
        return self.random.random() < probability

    def advance_clock(self, median_ms: int, sigma: float = 0.35) -> int:
        elapsed_ms = int(median_ms * self.random.lognormvariate(0, sigma))
        self.session.updated_at += timedelta(milliseconds=elapsed_ms)
        return elapsed_ms

    def add_turn(self, kind: str, text: str = "", /, **data: Any) -> int:
        self.session.last_turn += 1
        number = self.session.last_turn
        self.turns.append(
            Turn(kind=kind, number=number, text=text, data=data, **self._get_common_fields())
        )
        return number

    def add_event(self, kind: str, **fields: Any) -> None:
        self.events.append(IntentEvent(kind=kind, **fields, **self._get_common_fields()))

    def _get_common_fields(self) -> dict[str, Any]:
        return {
            "session": self.session,
            "agent": AGENT_ALIAS,
            "created_at": self.session.updated_at,
        }

    def add_user_message(self, *variants: str) -> None:
        text = self.random.choice(variants)
        self.session.title = self.session.title or f"Sample: {text}"
        self.add_turn(Kind.USER, text)
        self.add_event(Intent.RUN_STARTED)

    def add_model_response(self, text: str = "", **data: Any) -> int:
        input_tokens, output_tokens = 1_400 + 160 * len(self.turns), 20 + len(text) // 3
        first_token_ms = self.advance_clock(520)
        streaming_ms = self.advance_clock(12 * output_tokens)
        cached_tokens = input_tokens - 320 if len(self.turns) > 1 else 0
        input_cost = 2 * input_tokens - Decimal("1.8") * cached_tokens
        usage = {
            "model": "sample-model",
            "input_tokens": input_tokens,
            "output_tokens": output_tokens,
            "cached_tokens": cached_tokens,
            "ok": True,
            "cost": f"{(input_cost + 10 * output_tokens) / 10**6:f}",
            "ms": first_token_ms + streaming_ms,
        }
        self.add_event(Intent.LLM_CALL, latency_ms=first_token_ms, payload=usage)
        return self.add_turn(
            Kind.ASSISTANT, text, llm={**usage, "first_token_ms": first_token_ms}, **data
        )

    def add_tool_call(
        self, name: str, label: str, result: Any, failure_code: str = "", **arguments: Any
    ) -> None:
        call_id = f"call-{len(self.turns)}"
        self.add_model_response(
            calls=[{"id": call_id, "name": name, "arguments": json.dumps(arguments)}]
        )
        turn_data = {
            "call": call_id,
            "name": name,
            "label": label,
            "ok": not failure_code,
            "ms": self.advance_clock(14),
        }
        self.add_turn(Kind.TOOL, json.dumps(result), **turn_data)
        if failure_code:
            self.add_event(Intent.TOOL_FAILED, question=name, answer=failure_code)

    def add_reply(self, text: str, positive_rate: float = 0.9, cited_page: str = "") -> None:
        if self.sample_boolean(0.04):
            self.add_model_response(text[: len(text) // 2], partial=True)
            code = Notice.STOPPED if self.sample_boolean(0.75) else Notice.FAILED
            self.add_turn(Kind.NOTICE, code=code.value)
            self.add_event(Intent.RUN_STOPPED, answer=code.value)
            return
        turn = self.add_model_response(text)
        if cited_page:
            self.add_event(Intent.KNOWLEDGE_CITED, question=cited_page, payload={"turn": turn})
        self.add_event(Intent.RUN_COMPLETED, latency_ms=self.advance_clock(20))
        if self.sample_boolean(0.25):
            self.advance_clock(6_000)
            is_positive = self.sample_boolean(positive_rate)
            self.add_turn(Kind.FEEDBACK, turn=turn, up=is_positive)
            if comment := "" if is_positive else self.random.choice(COMMENTS):
                self.add_turn(Kind.FEEDBACK, comment, turn=turn, up=False)
            rating = "up" if is_positive else "down"
            self.add_event(Intent.FEEDBACK, question=comment, answer=rating, payload={"turn": turn})

    def ask_question(self, preface: str, question: str) -> str:
        """Return the label of the selected option, or "" if the visitor selects none."""
        self.add_model_response(preface)
        surface, weights = self.surfaces[question], OPTION_WEIGHTS[question]
        turn = self.add_turn(Kind.WAIT, question, **surface)
        payload = {"turn": turn, "type": surface["type"], "options": surface["options"]}
        self.add_event(Intent.ASKED, question=question, payload=payload)
        self.add_event(Intent.RUN_COMPLETED, payload={"waiting": True})

        options = surface["options"]
        (selection,) = self.random.choices(
            options, [weights[option["value"]] for option in options]
        )
        via, end_data = "gesture" if self.sample_boolean(0.8) else "text", {}
        if self.sample_boolean(0.2):
            selection = {"value": "", "label": ""}
            if self.sample_boolean(0.4):
                via, end_data = "", {"ended": "closed"}
        value, label, latency_ms = (
            selection["value"],
            selection["label"],
            self.advance_clock(8_000, 1.0),
        )
        self.add_turn(
            Kind.ANSWER, label, turn=turn, value=value, cancelled=not value, via=via, **end_data
        )
        event_fields = {
            "answer": value,
            "via": via,
            "payload": payload | {"label": label} | end_data,
        }
        self.add_event(Intent.ANSWERED, question=question, latency_ms=latency_ms, **event_fields)
        if value:
            self.add_event(Intent.RUN_STARTED)
        elif via:
            if via == "text":
                self.add_user_message("I’m not sure yet", "Let me think about it")
            self.add_reply("No problem. Ask me again whenever you like.", positive_rate=0.6)
        return str(label)

    def request_approval(self, tool: str, question: str) -> bool:
        turn = self.add_turn(Kind.WAIT, question, type="approval", tool=tool)
        latency_ms, approved = self.advance_clock(5_000), self.sample_boolean(0.85)
        decision = "approved" if approved else "declined"
        self.add_turn(
            Kind.ANSWER, decision.title(), turn=turn, cancelled=not approved, via="gesture"
        )
        self.add_event(Intent.CONFIRMED, question=tool, answer=decision, latency_ms=latency_ms)
        return approved

    def add_escalation(self, reason: str) -> None:
        self.add_turn(Kind.NOTICE, reason, code=Notice.ESCALATED.value)
        self.add_event(Intent.ESCALATED, question=reason)
        now = self.session.escalated_at = self.session.updated_at
        self.case = Case(session=self.session, reason=reason, summary=self.session.title)
        self.case.opened_at = self.case.status_changed_at = now
        self.add_model_response("I’m sorry about that. I have asked our team to take a look.")
        self.add_event(Intent.RUN_COMPLETED)

    def add_staff_reply(self, text: str) -> None:
        self.advance_clock(240_000, 0.8)
        self.add_turn(Kind.NOTICE, code=Notice.JOINED.value, name="")
        self.add_turn(Kind.STAFF, text, name="")
        self.add_turn(Kind.NOTICE, code=Notice.LEFT.value, name="")
        self.session.escalated_at = None
        assert self.case is not None
        self.case.first_reply_at = self.case.status_changed_at = self.session.updated_at
        self.case.status = Case.Status.RESOLVED


def _simulate_gift_search(builder: ConversationBuilder) -> None:
    builder.add_user_message(
        "Help me find a gift for someone who loves coffee", "Any birthday present ideas?"
    )
    builder.add_tool_call(
        "search_products", "Searching the shop", list(OPTION_WEIGHTS[GIFT_QUESTION]), query="gift"
    )
    if selection := builder.ask_question(
        "Here are three that coffee lovers are glad to unwrap.",
        builder.random.choice(GIFT_WORDINGS),
    ):
        builder.add_reply(
            f"The **{selection}** is a fine choice. You can add it to your cart from its page."
        )


def _simulate_order_lookup(builder: ConversationBuilder) -> None:
    number = builder.random.randrange(20_000, 29_999)
    builder.add_user_message(f"Where is order #{number}?", f"Has order {number} shipped yet?")
    if builder.sample_boolean(0.1):
        builder.add_tool_call(
            "lookup_order", "Looking up your order", "Not found.", "not_found", id=number
        )
        builder.add_reply(
            f"I can’t find order {number}. Could you check the number?", positive_rate=0.4
        )
        return
    builder.add_tool_call("lookup_order", "Looking up your order", {"status": "shipped"}, id=number)
    if builder.sample_boolean(0.7):
        builder.add_reply(f"Order {number} has **shipped**, and should be with you in two days.")
    elif builder.ask_question(f"Order {number} has **shipped**.", UPDATES_QUESTION):
        builder.add_reply("Noted, thank you.")


def _simulate_cancellation(builder: ConversationBuilder) -> None:
    number = builder.random.randrange(20_000, 29_999)
    builder.add_user_message(f"Please cancel order {number}")
    if builder.request_approval("cancel_order", f"Cancel order {number}?"):
        builder.add_reply(f"Order {number} is cancelled, and you will be refunded.")
    else:
        builder.add_reply("All right, I have left it as it is.")


def _simulate_help_search(builder: ConversationBuilder) -> None:
    question = builder.random.choice(list(HELP_ANSWERS))
    builder.add_user_message(question)
    if builder.sample_boolean(0.04):
        builder.add_tool_call(
            "search_help", "Searching the help pages", "Timed out.", "timeout", query=question
        )
    builder.add_tool_call(
        "search_help", "Searching the help pages", [HELP_ANSWERS[question]], query=question
    )
    builder.add_reply(HELP_ANSWERS[question], cited_page=f"Sample: {question}")
    if builder.sample_boolean(0.1):
        builder.add_user_message(*UNANSWERED_QUESTIONS)
        gap = {"question": builder.turns[-1].text, "payload": {"knowledge": "help"}}
        builder.add_event(Intent.KNOWLEDGE_GAP, **gap)
        builder.add_reply("Our help pages do not cover that.", positive_rate=0.3)


def _simulate_bean_advice(builder: ConversationBuilder) -> None:
    builder.add_user_message("Which beans should I try?", "I want something less bitter")
    if selection := builder.ask_question("Happy to help. One question first.", BREW_QUESTION):
        builder.add_reply(f"{selection} it is. Start with the **Single-origin sampler**.")


def _simulate_grinder_advice(builder: ConversationBuilder) -> None:
    builder.add_user_message("My grinder keeps jamming", "How do I clean my grinder?")
    if selection := builder.ask_question("Let’s sort that out.", GRINDER_QUESTION):
        builder.add_reply(
            f"For the {selection}:\n\n1. Empty the hopper.\n2. Brush the burrs, with no water."
        )


def _simulate_return(builder: ConversationBuilder) -> None:
    builder.add_user_message("I’d like to return something", "Can I get a refund?")
    selection = builder.ask_question("Of course.", RETURN_QUESTION)
    if selection == "Changed my mind":
        builder.add_reply(
            "That’s fine. Send it back unused, and we will refund you.", positive_rate=0.8
        )
    elif selection:
        builder.add_escalation(f"Sample: a return. {selection}.")
        builder.add_staff_reply("Sorry about that! A replacement goes out today.")
