"""Reads and fills the HTML of a form or a surface, as a browser would."""

from collections.abc import Mapping

from bs4 import BeautifulSoup, Tag

from dddk_django.errors import InvalidAnswer
from dddk_django.evaluation.matching import parse_boolean
from dddk_django.pieces import Option, match_option
from dddk_django.pieces.input_form import InputForm


def _group_controls(html: str) -> dict[str, list[Tag]]:
    controls: dict[str, list[Tag]] = {}
    for tag in BeautifulSoup(html, "html.parser").select("input[name],select[name],textarea[name]"):
        if not (name := str(tag["name"])).startswith("dddk-"):
            controls.setdefault(name.removeprefix(f"{InputForm.prefix}-"), []).append(tag)
    return controls


def _get_values(tag: Tag) -> list[str]:
    if tag.name == "select":
        return [str(option.get("value", "")) for option in tag.select("option[selected]")]
    if tag.name == "textarea":
        return [tag.get_text().removeprefix("\n")]
    if tag.get("type") in ("checkbox", "radio"):
        return [str(tag.get("value", "true"))] if tag.has_attr("checked") else []
    return [str(tag.get("value", ""))]


def read_form_values(html: str) -> dict[str, list[str]]:
    controls = _group_controls(html)
    return {name: [*_get_values(tag) for tag in tags] for name, tags in controls.items()}


def fill_form(html: str, values: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Return the form's data with `values` entered. A choice is given by its value or its label."""
    controls, fields = _group_controls(html), read_form_values(html)
    for name, texts in values.items():
        if (tags := controls.get(name)) is None:
            raise InvalidAnswer(f"There is no field {name!r}. Fields: {', '.join(controls)}.")
        if tags[0].get("type") == "checkbox" and not tags[0].has_attr("value"):
            if (is_checked := parse_boolean("".join(texts) or "no")) is None:
                raise InvalidAnswer(f"The checkbox {name!r} takes yes or no, not {texts}.")
            fields[name] = ["true"] if is_checked else []
            continue
        options = [
            *(Option(str(o.get("value", "")), o.get_text()) for o in tag.select("option"))
            for tag in tags
        ] + [
            Option(str(tag.get("value", "")), tag.parent.get_text())
            for tag in tags
            if tag.get("type") in ("checkbox", "radio") and tag.parent
        ]
        fields[name] = [o.value if (o := match_option(options, text)) else text for text in texts]
    return fields
