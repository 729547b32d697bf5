"""Scripts for greetings, the theme and escalation to staff."""

from demo_site.fake_llm.script import Call, ScriptContext, Steps

EXAMPLE_PROMPTS = """

- Where is order #12345?
- Help me find a gift
- Buy a stoneware mug for me
- Switch to dark mode
- Do you sell kettles?
- Can I return an opened grinder?
- Cancel my order, or return an item
- Let me talk to a person"""

FALLBACK_REPLY = (
    "Sorry, I found nothing for that, and I only know a few rules."
    f" Try one of these:{EXAMPLE_PROMPTS}"
)
UNANSWERED_REPLY = (
    "Our help pages do not cover that. Say “talk to a person”, and I will ask our staff."
)


def greet_visitor(context: ScriptContext) -> str:
    return f"Hello! Here are some things you can ask me:{EXAMPLE_PROMPTS}"


def describe_provider(context: ScriptContext) -> str:
    return (
        "I am a handful of rules standing in for an AI model, so that this demo runs without a"
        " key. The tools I call and the data they return are real."
    )


def acknowledge_file(context: ScriptContext) -> str:
    return (
        "Thank you, I have your file, though my rules cannot look at it. If it shows a damaged"
        " item, say “it arrived damaged”, and I will add it to a return."
    )


def acknowledge_thanks(context: ScriptContext) -> str:
    return "You're welcome. Enjoy your coffee!"


def acknowledge_dismissal(context: ScriptContext) -> str:
    return "All right. Tell me if you need anything else."


def switch_theme(context: ScriptContext) -> Steps[str]:
    mode = context.search_text(r".*\b(dark|light|system)\b")
    if context.search_text(r"\b(off|disable)\b"):
        mode = "light" if mode == "dark" else "dark"
    yield Call("set_theme", {"mode": mode})
    return f"The shop now has its {mode} colours."


def escalate_conversation(context: ScriptContext) -> Steps[str]:
    yield Call("escalate_to_human", {"reason": "The customer asked for a person."})
    return "I have asked our staff to join this chat. Their reply will appear here."
