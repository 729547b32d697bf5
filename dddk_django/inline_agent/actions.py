"""The actions that an `InlineAgent` offers for a selection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.conf import global_settings, settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.text import capfirst
from django.utils.translation import get_language_info
from django.utils.translation import gettext_lazy as _

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

CUSTOM_ACTION_NAME = "instruction"
"""The name of the action whose instruction the user writes."""
COMMON_LANGUAGES = ("en", "es", "fr", "de", "it", "pt", "nl", "ar", "hi", "ja", "ko", "zh-hans")


@dataclass(frozen=True)
class InlineAction:
    name: str
    label: StrOrPromise
    instruction: str
    """The text for the model. The key of the selected choice replaces `{choice}`."""
    choices: Mapping[str, StrOrPromise] = field(default_factory=dict)
    replaces: bool = True
    """False if the reply is only displayed, and does not replace the selection."""

    def __post_init__(self) -> None:
        if bool(self.choices) != ("{choice}" in self.instruction):
            raise ImproperlyConfigured(
                f"The action {self.name!r} needs both choices= and a {{choice}} in its instruction,"
                " or neither."
            )


def _get_language_names(codes: Sequence[str] | None) -> dict[str, str]:
    """Return the native name of each language in `codes`, keyed by its English name."""
    if codes is None:
        is_customized = settings.LANGUAGES[1:] and settings.LANGUAGES != global_settings.LANGUAGES
        codes = list(dict(settings.LANGUAGES)) if is_customized else COMMON_LANGUAGES
    names = {}
    for code in codes:
        try:
            info = get_language_info(code)
        except KeyError:  # A language that Django does not define, such as "Cherokee".
            name = str(dict(settings.LANGUAGES).get(code, code))
            names[name] = name
        else:
            names[info["name"]] = str(capfirst(info["name_local"]))
    return names


def get_built_in_actions(language_codes: Sequence[str] | None) -> list[InlineAction]:
    languages = _get_language_names(language_codes)
    tones = {
        "friendly": _("Friendly"),
        "professional": _("Professional"),
        "confident": _("Confident"),
        "casual": _("Casual"),
        "empathetic": _("Empathetic"),
    }
    return [
        InlineAction("improve", _("Improve"), "Make it clearer and easier to read."),
        InlineAction(
            "fix",
            _("Fix spelling"),
            "Correct spelling, grammar and punctuation. Change nothing else.",
        ),
        InlineAction("shorter", _("Shorter"), "Say the same in markedly fewer words."),
        InlineAction("longer", _("Longer"), "Say it more fully, without inventing facts."),
        InlineAction("tone", _("Change tone"), "Make its tone {choice}.", tones),
        InlineAction("translate", _("Translate"), "Translate it into {choice}.", languages),
        InlineAction(
            "explain", _("Explain"), "Explain what it means, in a few sentences.", replaces=False
        ),
    ]
