from dddk_django import TaskAgent, escalate_to_human
from dddk_django.knowledge import Document
from dddk_django.testing import Conversation
from tests.knowledge.conftest import POLICIES


def find_products(query: str) -> list[str]:
    return ["Copper kettle, 49 euros"] if query == "kettle" else []


def get_gaps(chat):
    return [event.question for event in chat.intents("knowledge_gap")]


def test_uncited_answer_is_a_gap_unless_a_tool_answered(policies, model):
    chat = Conversation(TaskAgent(system_prompt="", knowledge="help", tools=[find_products]))
    model.otherwise = "I do not know [8]."
    chat.say("Hello")
    chat.say("Do you offer gift wrapping?")
    for query in ("kettle", "unicorn"):
        model.will_call("find_products", query=query)
        chat.say(f"Do you sell a {query}?")
    model.will_say("It costs 49 euros.")
    chat.say("What was the price again?")
    assert get_gaps(chat) == ["Do you offer gift wrapping?", "Do you sell a unicorn?"]
    assert "suggest asking a person" in model.requests[0].system


def test_answer_from_a_passage_and_thanks_are_not_gaps(create_base, model):
    documents = [
        Document("help", "Help pages", "These pages cover grinders. Contact our staff for help."),
        Document("ja", "返品", "開封済みの商品は30日以内に返品できます。"),
    ]
    create_base(lambda: POLICIES + documents)
    answered = {
        "Can I return an opened grinder?": "Yes. You have 30 days to return it.",
        "開封しても返品できますか": "はい、30日以内に返品できます。",
        "Great, thanks, that clears things up": "You are welcome.",
        "Merci, c'est très clair !": "Avec plaisir.",
    }
    unanswered = {
        "Can I rent a grinder?": "The help pages do not cover that. You can return it in 30 days.",
        "Thanks. Do you repair grinders?": "Please contact our staff.",
        "商品の修理はできますか": "申し訳ありませんが、商品の修理については記載がありません。",
    }
    chat = Conversation(TaskAgent(system_prompt="", knowledge="help"))
    for question, reply in (answered | unanswered).items():
        model.will_say(reply)
        chat.say(question)
    assert get_gaps(chat) == list(unanswered)


def test_escalation_is_a_gap_only_after_a_search(policies, model):
    chat = Conversation(TaskAgent(system_prompt="", knowledge="help", tools=[escalate_to_human]))
    model.will_call("escalate_to_human", reason="Asked").will_say("Someone will reply.")
    chat.say("I want to talk to a human")
    model.will_call("search_knowledge", query="wrapping")
    model.will_call("escalate_to_human", reason="Unknown").will_say("Someone will reply.")
    chat.say("Do you wrap gifts?")
    assert get_gaps(chat) == ["Do you wrap gifts?"]
