import pytest

from demo_site.fake_llm import delivery_details

LABELS = ["Full name", "Email", "City"]


@pytest.mark.parametrize(
    "text",
    [
        "Ada Test, ada@example.com, 東京",
        " Ada Test，ada@example.com、東京 ",
        "City: 東京; my NAME is Ada Test and my email address is ada@example.com.",
    ],
)
def test_answer_is_parsed_by_position_or_label(text):
    assert delivery_details.parse_answer(LABELS, text) == {
        "Full name": "Ada Test",
        "Email": "ada@example.com",
        "City": "東京",
    }


def test_incomplete_answer_is_not_parsed_by_position():
    assert delivery_details.parse_answer(LABELS, "Leeds, ada@example.com") == {
        "Email": "ada@example.com"
    }


@pytest.mark.parametrize(
    ("text", "expected"), [("gift wrap it", True), ("no gift wrap", False), ("a gift", False)]
)
def test_gift_wrap_requires_explicit_request(text, expected):
    assert delivery_details.requests_gift_wrap(text) is expected
