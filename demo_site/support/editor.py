"""The InlineAgents for staff, in the admin and the inbox, and for a customer's delivery note."""

from functools import partial

from django.conf import settings
from django.utils.translation import gettext_lazy as _

from dddk_django import InlineAction, InlineAgent

USES_FAKE_LLM = not settings.DEMO_MODEL.name
# The rule-based provider replies to these with a refusal, which must not replace the selection.
UNSUPPORTED_ACTIONS = [
    InlineAction("improve", _("Improve"), "Improve it.", replaces=False),
    InlineAction("longer", _("Longer"), "Make it longer.", replaces=False),
    InlineAction("tone", _("Change tone"), "Change its tone.", replaces=False),
    InlineAction("translate", _("Translate"), "Translate it.", replaces=False),
]

_create_editor = partial(
    InlineAgent,
    actions=UNSUPPORTED_ACTIONS if USES_FAKE_LLM else (),
    llm_timeout=settings.DEMO_MODEL.timeout,
)

editor = _create_editor(
    system_prompt="The text is for Slow Pour, a shop for coffee gear. Write plainly and warmly.",
    omit=["instruction"] if USES_FAKE_LLM else (),
)
note_editor = _create_editor(
    system_prompt="The text is a customer's note to the courier. Keep it short and clear.",
    audience="everyone",
    omit=["instruction", "explain"],
)
