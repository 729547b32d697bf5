"""Answers a question by quoting the retrieved passage that has most of its words."""

import re

from demo_site.fake_llm.script import ScriptContext

MIN_MATCH_RATIO = 0.5
FILLER_WORDS = (
    "what|when|where|which|your|does|have|with|should|could|would|there|this|that|take|work|about"
    "|much|please|the|you|how|why|can|for|are|and|any|get"
)


def _get_stems(text: str) -> set[str]:
    words = re.findall(rf"\b(?!(?:{FILLER_WORDS})\b)\w{{3,}}", text.casefold())
    return {word.removesuffix("s")[:4] for word in words}


def quote_passage(context: ScriptContext) -> str | None:
    stems = _get_stems(context.text)
    for marker, passage in context.passages.items():
        if len(
            stems & _get_stems(f"{passage['title']} {passage['text']}")
        ) <= MIN_MATCH_RATIO * len(stems):
            continue
        first, *others = [p for p in passage["text"].split("\n\n") if not p.startswith("Keywords:")]
        missing_stems = stems - _get_stems(first)
        detail = max(others, key=lambda text: len(missing_stems & _get_stems(text)), default="")
        has_detail = missing_stems & _get_stems(detail)
        return f"{first} {detail} {marker}" if has_detail else f"{first} {marker}"
    return None
