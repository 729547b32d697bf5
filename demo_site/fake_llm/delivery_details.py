"""Parse delivery details from a message into values keyed by the checkout form's labels."""

import re

EMAIL_PATTERN = r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
LABEL_PATTERNS = frozendict(
    {
        "Full name": r"name",
        "Street address": r"(?<!mail )address|street",
        "City": r"city|town",
        "Postal code": r"post(?:al)? ?code|zip(?: code)?",
    }
)


def parse_labelled_values(text: str) -> dict[str, str]:
    """Return the details that `text` labels, as in "my name is Ada, city: Leeds", and any email."""
    values = {}
    for label, label_pattern in LABEL_PATTERNS.items():
        pattern = rf"\b(?:{label_pattern})(?: is |: ?)(.+?)\s*(?=[,;]|\.?$| and (?:my|the) )"
        if match := re.search(pattern, text, re.IGNORECASE):
            values[label] = match[1]
    if email := re.search(EMAIL_PATTERN, text):
        values["Email"] = email[0]
    return values


def parse_answer(labels: list[str], text: str) -> dict[str, str]:
    """Return the details in `text`, the answer to a question that listed `labels` in order."""
    labelled = parse_labelled_values(text)
    if labelled.keys() - {"Email"}:
        return labelled
    if len(labels) == 1:
        return {labels[0]: text.strip()}
    parts = [part.strip() for part in re.split(r"[,;\n，、]", text) if part.strip()]
    return dict(zip(labels, parts, strict=True)) if len(parts) == len(labels) else labelled


def requests_gift_wrap(text: str) -> bool:
    match = re.search(r"\b(no|not|don.?t|without)?\W*(?:gift.?)?wrap", text, re.IGNORECASE)
    return bool(match and not match[1])
