import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.utils import timezone, translation
from django.utils.safestring import mark_safe
from django.utils.translation import gettext_lazy
from hypothesis import given, settings
from hypothesis import strategies as st

from dddk_django import PieceCatalog, SurfaceError, pieces
from dddk_django.context import AgentContext
from tests.pieces.examples import EXAMPLES

TEXT = {"kind": "Text", "text": "x"}
OPTION_GROUP = {**EXAMPLES["OptionGroup"], "bind": "pick", "layout": "row"}


def build_group(*children):
    return {"kind": "Group", "children": list(children)}


def build_nested_groups(levels):
    node = TEXT
    for _ in range(levels - 1):
        node = build_group(node)
    return node


def build_image(src):
    return {"kind": "Image", "src": src, "alt": ""}


def test_option_group_is_interactive_without_inputs(resolver):
    surface = resolver({"root": OPTION_GROUP})
    assert surface.options[1] == ("g2", "Burr grinder")
    assert surface.question == "Which one?"
    assert (surface.is_interactive, surface.has_inputs) == (True, False)
    assert surface.clean("p", "g2", {}) == pieces.Submission("g2", "Burr grinder", None)


def test_question_falls_back_to_heading(resolver):
    choice = {"kind": "ChoiceList", "options": ["a", "b"]}
    assert resolver(build_group(EXAMPLES["Heading"], choice)).question == "Three gifts under $150"
    assert (resolver(TEXT).question, resolver(TEXT).is_interactive) == ("", False)


def test_json_string_nulls_and_numeric_options_are_accepted(resolver):
    node = {"kind": "ChoiceList", "label": None, "options": [2, {"label": "Three", "value": 3}]}
    surface = resolver(json.dumps({"root": node, "data": None}))
    assert surface.options == [("2", "2"), ("3", "Three")]


def test_surface_at_size_limits_is_rendered(resolver):
    assert resolver(build_group(*[TEXT] * 199)).render("p").count("<p") == 199
    assert "<p" in resolver(build_nested_groups(8)).render("p")


INVALID_SURFACES = [
    (
        build_group(TEXT, {"kind": "Password"}),
        "root.children[1].kind: No piece is named 'Password'",
    ),
    (build_group({"text": "x"}), "root.children[0].kind: Give one of Card"),
    (build_group("x"), "root.children[0]: This must be an object"),
    ({"kind": "Text"}, "root.text: Field required"),
    ({**TEXT, "template_name": "admin/base.html"}, "root.template_name: There is no such field"),
    ({**TEXT, "size": 1}, "The fields of root are: text, muted"),
    ({**EXAMPLES["TextField"], "format": "password"}, "root.format: Input should be 'text'"),
    (build_group(*[TEXT] * 200), "at most 200 pieces"),
    (build_group(*[""] * 1_000_000), "at most 200 pieces"),
    (build_nested_groups(9), "at most 8 levels"),
    (build_nested_groups(5_000), "at most 8 levels"),
    ({**TEXT, "text": "x" * 10_001}, "root.text: String should have at most 10000"),
    ({"root": TEXT, "data": {"x": "x" * 100_001}}, "at most 100,000 characters"),
    ({**TEXT, "text": 10**5_000}, "too large"),
    (
        build_group(OPTION_GROUP, {"kind": "Button", "label": "g1"}),
        "root.children[1]: The value 'g1' is a dup",
    ),
    (build_group(EXAMPLES["Switch"], EXAMPLES["Switch"]), "The bind 'updates' is a duplicate"),
    ({**EXAMPLES["Picker"], "options": ["a", "a"]}, "root.options: Two options have the same"),
    ({**EXAMPLES["Table"], "rows": [["a"]]}, "rows[0] has 1 cells for 3 columns"),
    ({**EXAMPLES["Tabs"], "labels": ["a"]}, "as many labels as children"),
    ({**EXAMPLES["Slider"], "min": 500}, "min is greater than max"),
    ({**OPTION_GROUP, "options": [TEXT]}, "root.options[0].kind: A Text cannot be an option"),
    ({"root": EXAMPLES["DatePicker"], "data": {"day": "soon"}}, "data.day: Enter a valid date"),
    ({**EXAMPLES["Link"], "href": "javascript:alert(1)"}, "root.href: A link must be"),
    ({"surface": TEXT}, "surface: Give root"),
    ("{", "surface: This is not JSON"),
    (None, "surface: This must be an object"),
]


@pytest.mark.parametrize(
    ("surface", "message"), INVALID_SURFACES, ids=[message for _, message in INVALID_SURFACES]
)
def test_error_message_states_path_and_reason(resolver, surface, message):
    with pytest.raises(SurfaceError, match=re.escape(message)) as exc_info:
        resolver(surface)
    assert len(str(exc_info.value)) < 600


@pytest.mark.parametrize(
    "src",
    [
        *(
            "https://a.example/x.png",
            "//a.example/x.png",
            "/\\a.example/x.png",
            "/\t/a.example/x.png",
        ),
        *("/logout/", "/logout/?x.png", "/logout/#.png", "/go/x.png?to=a", "data:image/png,x"),
        *("https://cdn.example@a.example/x.png", "https://cdn.example.a.example/x.png", "x.png"),
        "https://cdn.example:8443/x.png",
    ],
)
def test_disallowed_image_url_is_rejected(resolver, override_config, src):
    override_config(IMAGE_HOSTS=["cdn.example"])
    with pytest.raises(SurfaceError, match=r"root\.src: An image must be.*cdn\.example"):
        resolver(build_image(src))


@pytest.mark.parametrize("src", ["/media/咖啡 1.JPG", "https://EU.cdn.example/1?width=300"])
def test_local_or_allowed_host_image_is_rendered(resolver, override_config, src):
    override_config(IMAGE_HOSTS=[".cdn.example"])
    assert f'src="{src}"' in resolver(build_image(src)).render("p")


@pytest.mark.parametrize("kind", EXAMPLES)
def test_text_is_escaped_in_every_kind(resolver, kind):
    def append_markup(value, key=""):
        if isinstance(value, dict):
            return {name: append_markup(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [append_markup(item, key) for item in value]
        non_text_keys = ("kind", "bind", "src", "tone", "status", "variant", "format", "min")
        is_text = isinstance(value, str) and key not in non_text_keys
        return mark_safe(f'{value}"><blink>') if is_text else value

    assert "<blink" not in resolver(append_markup(EXAMPLES[kind])).render("p")


def test_lazy_strings_are_translated_on_each_resolve(resolver):
    lazy_label = gettext_lazy("Yes")
    card = pieces.Card(
        title=lazy_label,
        children=[
            pieces.Timeline(items=[{"title": lazy_label}]),
            pieces.ChoiceList(options=[lazy_label]),
        ],
    )
    with translation.override("de"):
        assert "Yes" not in json.dumps(resolver(card).json)
    assert resolver(card).question == "Yes"


def test_dates_and_decimals_are_localized(resolver):
    timestamp = datetime(2027, 3, 4, 23, 30, tzinfo=UTC)
    with translation.override("de"), timezone.override("Europe/Berlin"):
        table = pieces.Table(columns=[*"abcd"], rows=[(Decimal("1.50"), timestamp, 12345, None)])
        picker = pieces.DatePicker(bind="day", label="Tag", min=date(2027, 3, 1))
        stored = resolver(
            pieces.Surface(pieces.Group(children=[table, picker]), {"day": timestamp.date()})
        ).json
    assert stored["root"]["children"][0]["rows"] == [["1,50", "5. März 2027 00:30", "12345", ""]]
    assert stored["data"] == {"day": "2027-03-04"}


def test_error_for_replaced_kind_names_replacement_class(site_resolver):
    with pytest.raises(SurfaceError, match=r"tests\.site\.pieces\.ProductCard"):
        site_resolver(pieces.MediaCard(title="x"))


JSON_SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
JSON_SCALARS |= st.sampled_from(["\0", "\ud800", "1e999999", "0001-01-01", "NaN", "Text", " "])
JSON_VALUES = st.recursive(
    JSON_SCALARS,
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(st.sampled_from(["kind", "label", "title", "value", "src"]), children)
    ),
    max_leaves=5,
)


@given(st.sampled_from(list(EXAMPLES)), JSON_VALUES, JSON_VALUES, st.data())
@settings(max_examples=500)
def test_any_json_round_trips_or_raises_surface_error(kind, value, initial, data):
    catalog, node = PieceCatalog(pieces.BUILT_IN_KINDS), EXAMPLES[kind]
    name = data.draw(st.sampled_from(["kind", "extra", *catalog.get(kind).model_fields]))
    root = node if name == "extra" else {**node, name: value}
    try:
        surface = catalog.resolve(
            {"root": root, "data": {node.get("bind"): initial}}, AgentContext()
        )
    except SurfaceError as error:
        assert str(error).encode()
        return
    stored = json.loads(json.dumps(surface.json, allow_nan=False, ensure_ascii=False).encode())
    assert catalog.resolve(stored, AgentContext()).render("p") == surface.render("p")
