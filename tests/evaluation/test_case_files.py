import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dddk_django.evaluation.matching import contains_phrase, match_value
from dddk_django.evaluation.yaml_format import dump_document, encode_json, load_documents

STEPS = "steps: [{say: Hi}]"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "the file has no case"),
        ("name: A\nsteps: [\n", "line 3: "),
        ("name: A\nuser:\xa0b\nsite: c", "line 3: could not find expected ':'"),
        (f"name: A\nlanguage: de.\n{STEPS}", "language: String should match"),
        (f"name: A\nname: B\n{STEPS}", "line 2: the key 'name' is repeated"),
        ("name: A\nsteps:\n- say: Where is #123?", "line 3: '#123?' is a comment in YAML"),
        ("name: A\nsteps: [{say: Hi, expect: {txt: a}}]", "'A': steps[1].expect.txt: unknown key"),
        ("name: A\nsteps: [{say: Hi, expect: {gap: maybe}}]", "steps[1].expect.gap: Input should"),
        ("name: A\nsteps: [{say: Hi, expect: {no_tools: x}}]", "the agent has no tool 'x'"),
        ("name: A\nsteps: [{say: Hi, pick: a}]", "steps[1]: a step has exactly one of"),
        ("name: A\nsteps: [{pick: a}]", "the first step must be a say"),
        (f"name: A\nagent: b\n{STEPS}", "agent: DDDK[\"AGENTS\"] has no 'b'"),
        (f"- {{name: A, {STEPS}}}\n- {{{STEPS}}}", "case 2: name: Field required"),
        (f"name: A\n{STEPS}\n---\nname: A\n{STEPS}", "has the same name"),
        (f"name: é\n{STEPS}".encode("latin-1"), "Save it as UTF-8"),
    ],
)
def test_invalid_file_is_reported_before_any_model_call(evaluate, model, text, expected):
    outcome = evaluate(text)
    assert "cases.yaml: " in outcome.error
    assert expected in outcome.error
    assert (outcome.exit_code, model.requests) == (1, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scalars_keep_their_text(encoding):
    text = 'a: [no, 012, 1.10, 12:30, 2027-01-02, "5", true, null, é]  # A comment.\r\n'
    (document,) = load_documents(text.encode(encoding))
    expected = '{"a":["no","012",1.10,"12:30","2027-01-02","5",true,null,"é"]}'
    assert encode_json(document) == expected


@example("a\x85\nb #1")
@settings(max_examples=40)
@given(
    st.recursive(
        st.text("01.e-# :\n'\"noé\x85") | st.integers() | st.booleans() | st.none(),
        st.lists,
        max_leaves=4,
    )
)
def test_dumped_values_are_loaded_unchanged(value):
    (document,) = load_documents(dump_document({"value": value}).encode())
    assert json.loads(encode_json(document)) == {"value": value}


@pytest.mark.parametrize(
    ("expected", "actual", "is_match"),
    [
        ("12345", "#12345", True),
        ("12345", 12345, True),
        ("012", "12", False),
        ("012", 12, False),
        ("1.10", 1.1, True),
        ("1.10", "1.1", False),
        ("no", "NO", True),
        ("no", False, True),
        ("1", True, False),
        ("Burr  grinder", "burr grinder.", True),
        ({"a": "1"}, {"a": 1, "b": 2}, True),
        ({"a": "1"}, {}, False),
        (["a", "b"], ["B", "A"], True),
        (["a", "a"], ["a", "b"], False),
        ([{"one_of": ["a", "b"]}, "a"], ["a", "b"], True),
        ({"contains": "grind"}, "A grinder", True),
        ("a", ["a"], False),
    ],
)
def test_argument_matching(expected, actual, is_match):
    assert match_value(expected, actual) is is_match


@pytest.mark.parametrize(
    ("text", "phrase", "is_found"),
    [
        ("It is **Cancelled**", "is cancel", True),
        ("I can\u2019t", "can't", True),
        ("I know", "no", False),
        ("US$50", "$5", False),
        ("US$5.99", "$5", False),
        ("US$5.00", "$5", True),
        ("In 15 days", "5 days", False),
        ("訂單已出貨", "出貨", True),
    ],
)
def test_phrase_matching(text, phrase, is_found):
    assert contains_phrase(text, phrase) is is_found
