"""Answer InlineAgent requests by word substitution."""

import re

from dddk_django.llm import ModelRequest

UNSUPPORTED_REPLY = (
    "That needs a real model. The demo's stand-in can only fix some common misspellings and drop"
    " filler words. Set DDDK_MODEL and OPENAI_API_KEY to try the rest."
)
SPELLING_CORRECTIONS = frozendict(
    {
        "accomodate": "accommodate",
        "adress": "address",
        "becuase": "because",
        "beleive": "believe",
        "cofee": "coffee",
        "coffe": "coffee",
        "definately": "definitely",
        "delivary": "delivery",
        "expresso": "espresso",
        "occured": "occurred",
        "recieve": "receive",
        "recieved": "received",
        "recomend": "recommend",
        "seperate": "separate",
        "teh": "the",
        "tommorow": "tomorrow",
        "untill": "until",
        "wich": "which",
    }
)
SHORTER_PHRASES = frozendict(
    {
        "a number of": "some",
        "as well as": "and",
        "at this point in time": "now",
        "due to the fact that": "because",
        "in order to": "to",
        "in the event that": "if",
    }
)
# Matches lower case only, so never starts a sentence. Skips words after a negation or an article.
FILLER_PATTERN = (
    r"(?<!not)(?<!n't)(?<!\ba)(?<!\ban) (?:actually|basically|quite|really|simply|very)(?= \w)"
)


def edit_passage(request: ModelRequest) -> str | None:
    """Return the edited passage, or None if `request` is not from an InlineAgent."""
    match = re.fullmatch(r"<passage>\n(.*)\n</passage>(.*)", request.messages[-1].text, re.DOTALL)
    if request.tools or not match:
        return None
    passage, instruction = match[1], match[2].casefold()
    if "spelling" in instruction:
        return _replace_words(passage, SPELLING_CORRECTIONS)
    if "fewer words" in instruction:
        return re.sub(FILLER_PATTERN, "", _replace_words(passage, SHORTER_PHRASES))
    return UNSUPPORTED_REPLY


def _replace_words(text: str, replacements: frozendict[str, str]) -> str:
    def replace_preserving_case(match: re.Match[str]) -> str:
        replacement = replacements[match[0].lower()]
        if match[0].isupper():
            return replacement.upper()
        return replacement.capitalize() if match[0][0].isupper() else replacement

    return re.sub(
        rf"\b(?:{'|'.join(replacements)})\b",
        replace_preserving_case,
        text,
        flags=re.IGNORECASE | re.ASCII,
    )
