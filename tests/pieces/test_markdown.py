import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dddk_django.pieces import MarkdownStream, markdown, render_markdown
from dddk_django.pieces.markdown_events import parse_events

EXTERNAL_ATTRIBUTES = 'target="_blank" rel="noopener noreferrer nofollow"'
FRAGMENTS = [
    *("\n  - a", "\n  - a", "\n   - b", "\n> - c", "\n  |a|\n  |-|", "\n  |1|", "\n", "\n"),
    *("\n", "\n\n", "\n\n", "\r\n", " ", "  ", "    ", "\t", "a", "word ", "é咖", "\0", "- "),
    *("\n- ", "\n  - ", "* ", "+ ", "1. ", "\n2. ", "3) ", "-", "1", "> ", "\n> ", "# ", "#"),
    *("```", "\n```\n", "\n  ```py\n", "~~~", "`", "*", "**", "_", "~~", "---", "===", "\\"),
    *("&amp;", "|", "a|b\n", "\n|a|b|\n|:-:|-:|\n", "-|-\n", "|1|2|\n", "[x]", "]", ":"),
    *("[x]: /y\n", "!", "(/z)", "(javascript:x)", "<div>", "<!--", "-->", "<script>", "<", '"'),
    *("https://a.example", "~", "：", "文", "قهوة ", "<br>"),
]
MARKDOWN_TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join)
TEXT_BUILDERS = {
    "paragraphs": lambda n: "Some **bold** words and [a link](/help/).\n\n" * n,
    "one paragraph": lambda n: "Some **bold** words and [a link](/help/), then more. " * 2 * n,
    "wrapped quote": lambda n: (
        "> Some `code` and words that wrap at a line's end\n" * 2 * n + "\nEnd"
    ),
    "one long item": lambda n: (
        "- A\n- " + "Plain words go on and on in this one item. " * 2 * n + "\n- B\n"
    ),
    "unspaced paragraph": lambda n: "已開封的磨豆機可以在三十天內退貨，運費由我們承擔。" * 4 * n,
    "right-to-left paragraph": lambda n: "قهوة طازجة كل يوم من المحمصة إلى باب بيتك " * 2 * n,
    "list": lambda n: "- Some **bold** words in an item\n" * n,
    "loose list": lambda n: "".join(f"{i}. An item\n\n   - and more\n\n" for i in range(1, n)),
    "nested list": lambda n: "1. Top\n" + "   - Some **bold** words in an item\n" * n,
    "list that turns loose": lambda n: "- Top\n" + "  - A tight item\n" * n + "\n  - End\n",
    "table": lambda n: "| A | B |\n|---|--:|\n" + "| Burr grinder | $120 |\n" * n,
    "code": lambda n: "```python\n" + "total = price * count\n\n" * n + "```\nDone.",
}


def iter_updates(text, chunk_size):
    stream = MarkdownStream()
    for end in range(chunk_size, len(text) + chunk_size, chunk_size):
        yield text[:end], *stream.update(text[:end]), stream.has_unclosed_block


@pytest.fixture
def parsed_lengths(monkeypatch):
    """The length of the source in each call to `parse_events`."""
    lengths = []

    def record_length(source):
        lengths.append(len(source))
        return parse_events(source)

    monkeypatch.setattr(markdown, "parse_events", record_length)
    return lengths


class TagCollector(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open_tags, self.start_tags = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.start_tags.append((tag, dict(attrs)))
        if tag not in ("br", "hr"):
            self.open_tags.append(tag)

    def handle_endtag(self, tag):
        assert self.open_tags.pop() == tag


@pytest.mark.parametrize(
    ("text", "html"),
    [
        (
            "**a** *b* ~~c~~ `<d>`",
            "<strong>a</strong> <em>b</em> <del>c</del> <code>&lt;d&gt;</code>",
        ),
        ("a <img src=x onerror=y>", "a &lt;img src=x onerror=y&gt;"),
        ("<script>x</script>", "&lt;script&gt;x&lt;/script&gt;"),
        ("![a cat](https://a.example/c.png)", "a cat"),
        ("[a](/help/?x=1&y=2)", '<a href="/help/?x=1&amp;y=2">a</a>'),
        ("[a](//a.example)", f'<a href="//a.example" {EXTERNAL_ATTRIBUTES}>a</a>'),
        ("<a@b.example>", '<a href="mailto:a@b.example">a@b.example</a>'),
        (
            "(https://a.example).",
            f'(<a href="https://a.example" {EXTERNAL_ATTRIBUTES}>https://a.example</a>).',
        ),
        ("[a](JavaScript:x) [b](java&#9;script:x) [c](data:,x) [d](/\\\\a.example)", "a b c d"),
        ("[1]: /help/", "[1]: /help/"),
    ],
)
def test_only_safe_html_is_rendered(text, html):
    assert render_markdown(text) == f"<p>{html}</p>"


def test_table_alignment_uses_classes():
    html = render_markdown("|a|b|\n|:-:|-:|\n|1|2|")
    assert '<tr><td class="center">1</td><td class="end">2</td></tr>' in html


def test_ordered_list_keeps_start_number_and_paragraphs():
    assert (
        render_markdown("3. a\n\n   b\n4. c") == '<ol start="3"><li>a<p>b</p></li><li>c</li></ol>'
    )


@given(MARKDOWN_TEXTS)
@settings(max_examples=300)
def test_any_text_renders_balanced_allowed_tags(text):
    tags = TagCollector(render_markdown(text))
    assert tags.open_tags == []
    for tag, attrs in tags.start_tags:
        assert tag not in ("script", "img")
        assert attrs.keys() <= {"href", "target", "rel", "class", "start", "tabindex", "dir"}
        assert not attrs.get("href", "").startswith("javascript")


@pytest.mark.parametrize("max_unsplit_bytes", [0, 500])
@given(text=MARKDOWN_TEXTS, chunk_size=st.integers(1, 12))
@settings(max_examples=400)
def test_stream_output_equals_full_render_after_each_update(max_unsplit_bytes, text, chunk_size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(markdown, "_MAX_UNSPLIT_BYTES", max_unsplit_bytes)
        html = ""
        for prefix, final_html, tail_html, is_unclosed in iter_updates(text, chunk_size):
            html += final_html
            assert html + tail_html == render_markdown(prefix)
            assert is_unclosed == bool(TagCollector(html).open_tags)


@given(before=MARKDOWN_TEXTS, after=MARKDOWN_TEXTS, chunk_size=st.integers(150, 400))
@settings(max_examples=60)
def test_split_paragraph_keeps_its_text_and_balanced_tags(before, after, chunk_size):
    text = f"{before}{' zebra' * 900}{after}"
    updates = [update[1:3] for update in iter_updates(text, chunk_size)]
    html = "".join(final_html for final_html, _ in updates) + updates[-1][1]
    assert TagCollector(html).open_tags == []
    assert "\ufdd1" not in html
    assert 850 < html.count("zebra") <= 900  # The end of a block that cannot be split may lag.


@pytest.mark.parametrize("block_type", TEXT_BUILDERS)
def test_stream_cost_is_linear_in_text_length(block_type, parsed_lengths):
    def measure_cost(repeat_count):
        text = TEXT_BUILDERS[block_type](repeat_count)
        expected = render_markdown(text)
        parsed_lengths.clear()
        updates = [update[1:3] for update in iter_updates(text, 20)]
        assert "".join(final_html for final_html, _ in updates) + updates[-1][1] == expected
        return sum(parsed_lengths), sum(
            len(final_html + tail_html) for final_html, tail_html in updates
        )

    for base_cost, tenfold_cost in zip(measure_cost(60), measure_cost(600), strict=True):
        assert tenfold_cost < 13 * base_cost


@pytest.mark.parametrize(
    "text",
    [">" * 60_000, "- " * 30_000, "|a" * 500 + "\n" + "|-" * 500 + "\n" + "x\n" * 20_000],
    ids=["quotes", "lists", "padded table"],
)
def test_pathological_text_has_bounded_output(text):
    html = render_markdown(text)
    assert len(html) < 2 * len(text)
    assert len(re.findall("<blockquote>|<ul>", html)) <= 24


def test_rendering_of_long_paragraph_is_throttled(parsed_lengths):
    text = "*a* " * 4_000
    updates = [update[1:3] for update in iter_updates(text, 20)]
    html = "".join(final_html for final_html, _ in updates) + updates[-1][1]
    assert sum(parsed_lengths) < 25 * len(text)
    assert html.count("<em>") > 3_700
