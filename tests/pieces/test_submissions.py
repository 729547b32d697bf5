from datetime import date

import pytest
from django.utils import translation

from dddk_django import InvalidAnswer, pieces
from tests.pieces.examples import EXAMPLES

ALL_INPUTS = {"kind": "Group", "children": [node for node in EXAMPLES.values() if "bind" in node]}
NUMBER_FIELD = pieces.NumberField(bind="n", label="N")


def build_form_data(**values):
    return {f"bind-{bind}": [value] for bind, value in values.items()}


def test_inputs_are_returned_as_json_by_bind(resolver):
    fields = build_form_data(
        email=" a@b.example ", note="a\r\nb\0", bags="3", budget="40", wrap="on"
    )
    fields |= build_form_data(grind="Filter", day="2027-03-04", other="ignored")
    assert resolver(ALL_INPUTS).clean("p", None, fields) == pieces.Submission(
        None,
        "",
        {
            "email": "a@b.example",
            "note": "a\nb\ufffd",
            "bags": 3,
            "budget": 40,
            "wrap": True,
            "updates": False,
            "grind": "Filter",
            "day": "2027-03-04",
        },
    )


def test_data_argument_overrides_initial_values(resolver):
    surface = resolver(
        {"root": ALL_INPUTS, "data": {"email": "a@b.example", "wrap": True, "bags": 2}}
    )
    assert surface.clean("p", None).data["bags"] == 2
    data = surface.clean("p", None, data={"day": date(2027, 3, 4), "bags": 5}).data
    assert (data["wrap"], data["day"], data["bags"], data["budget"]) == (True, "2027-03-04", 5, 20)
    with pytest.raises(InvalidAnswer, match="'bag'"):
        surface.clean("p", None, data={"bag": 5})


def test_unchecked_checkbox_does_not_fall_back_to_initial_value(resolver):
    surface = resolver({"root": EXAMPLES["Checkbox"], "data": {"wrap": True}})
    assert " checked" in surface.render("p")
    assert surface.clean("p", None, {}).data == {"wrap": False}


@pytest.mark.parametrize(
    ("bind", "text"),
    [
        *[("email", "nobody"), ("bags", "13"), ("bags", "1.5"), ("bags", "NaN")],
        *[("bags", "1e999999"), ("budget", "25"), ("day", "2026-12-31"), ("day", "31/31/2027")],
    ],
)
def test_invalid_input_is_rendered_with_its_value_and_error(resolver, bind, text):
    with pytest.raises(InvalidAnswer) as exc_info:
        resolver(ALL_INPUTS).clean(
            "p", None, build_form_data(**{"email": "a@b.example", bind: text})
        )
    html = exc_info.value.html
    assert f'value="{text}"' in html and f'id="p-bind-{bind}_error"' in html
    assert html.count('aria-invalid="true"') == 1


def test_submit_button_is_added_only_without_other_buttons(resolver):
    assert ">Submit<" in resolver(NUMBER_FIELD).render("p")
    surface = resolver(pieces.Group(children=[NUMBER_FIELD, pieces.Button(label="Go")]))
    assert ">Submit<" not in surface.render("p")
    assert surface.clean("p", "Go", {"n": ["1"]}) == pieces.Submission("Go", "Go", {"n": 1})
    with pytest.raises(InvalidAnswer):
        surface.clean("p", None, {})


def test_tab_with_validation_error_is_selected(resolver):
    tabs = pieces.Tabs(labels=["One", "Two"], children=[pieces.Divider(), NUMBER_FIELD])
    with pytest.raises(InvalidAnswer) as exc_info:
        resolver(tabs).clean("p", None, build_form_data(n="x"))
    assert 'aria-selected="true" tabindex="0">Two' in exc_info.value.html


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        *[("en", "1,500.5", 1500.5), ("en", "1.500", 1.5), ("en", "１２．５", 12.5)],
        *[("en", "−١٢", -12), ("en", "१,२३,४५६", 123456), ("ar", "١٬٥٠٠٫٥", 1500.5)],
        *[("de", "1.500", 1500), ("de", "1,500", 1.5), ("de", "1.5", 1.5)],
        *[("fr", "1\u202f500,5", 1500.5), ("es", "1.500,5", 1500.5), ("de-ch", "1'500", 1500)],
    ],
)
def test_localized_number_is_parsed(resolver, language, text, expected):
    with translation.override(language):
        assert resolver(NUMBER_FIELD).clean("p", None, build_form_data(n=text)).data == {
            "n": expected
        }


@pytest.mark.parametrize(
    ("language", "text"), [("en", "1,5"), ("en", "2²"), ("es", "1.500"), ("de", "1,500.5")]
)
def test_ambiguous_number_is_rejected(resolver, language, text):
    with translation.override(language), pytest.raises(InvalidAnswer):
        resolver(NUMBER_FIELD).clean("p", None, build_form_data(n=text))


def test_initial_number_is_localized_and_round_trips(resolver):
    with translation.override("de"):
        surface = resolver(pieces.Surface(NUMBER_FIELD, {"n": "1.125"}))
        assert 'value="1,125"' in surface.render("p")
        assert surface.clean("p", None).data == {"n": 1.125}


@pytest.mark.parametrize(
    ("language", "text"), [("de", "4.3.2027"), ("en", "3/4/2027"), ("en", "٢٠٢٧-٠٣-٠٤")]
)
def test_localized_date_is_parsed(resolver, language, text):
    with translation.override(language):
        submission = resolver(EXAMPLES["DatePicker"]).clean("p", None, build_form_data(day=text))
    assert submission.data == {"day": "2027-03-04"}


OPTIONS = [
    pieces.Option(*pair)
    for pair in [
        *[("g2", "Burr grinder"), ("c", "C"), ("cs", "C#"), ("m", "磨豆機"), ("12", "1 1/2 cups")],
        *[("a", "Same"), ("b", "Same")],
    ]
]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("  BURR   grinder! ", "g2"), ("Ｇ２", "g2"), ("c#.", "cs"), ("c", "c"), ("١٢", "12")],
        *[("磨 豆 機。", "m"), ("same", None), ("burr", None), ("11/2 cups", None), ("?", None)],
    ],
)
def test_match_option_requires_an_unambiguous_match(text, expected):
    option = pieces.match_option(OPTIONS, text)
    assert (option and option.value) == expected
