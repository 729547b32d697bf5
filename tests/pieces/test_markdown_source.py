import pytest

from dddk_django.pieces import MarkdownStream, render_markdown
from dddk_django.pieces.markdown_source import find_incomplete_link

WIDE_HEADER = "|a" * 360 + "\n" + "|-" * 360 + "\n"


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**送料（税込）**は無料", "<strong>送料（税込）</strong>は無料"),
        ("가격은 **$5(세금)**입니다", "가격은 <strong>$5(세금)</strong>입니다"),
        ("原價~~「100」~~元，*「新」*品", "原價<del>「100」</del>元，<em>「新」</em>品"),
        ("`中**「文」**` 中\\*文\\*", "<code>中**「文」**</code> 中*文*"),
        ("3~5 days, **~$4** or 7~9", "3~5 days, <strong>~$4</strong> or 7~9"),
        ("[a](/~ada/) `~/.ssh` \\~", '<a href="/~ada/">a</a> <code>~/.ssh</code> ~'),
        ("a<br>b", "a&lt;br&gt;b"),
    ],
)
def test_inline_syntax_suits_chat_text(text, html):
    assert render_markdown(text) == f"<p>{html}</p>"


def test_only_plain_line_break_tags_are_html_in_a_table_cell():
    html = render_markdown("|a|\n|-|\n|1<BR/>2<br />3<br onclick=x>`<br>`|")
    assert "<td>1<br>2<br>3&lt;br onclick=x&gt;<code>&lt;br&gt;</code></td>" in html


@pytest.mark.parametrize(
    ("text", "start_tag"),
    [
        ("# Galaxy זמין עכשיו", '<h1 dir="rtl">'),
        ("قهوة is the word for coffee", '<p dir="ltr">'),
        ("`pip install a b c` https://a.example/b ثم انتظر", '<p dir="rtl">'),
        ("Only English", "<p>"),
    ],
)
def test_direction_ignores_code_and_urls(text, start_tag):
    assert render_markdown(text).startswith(start_tag)


@pytest.mark.parametrize(
    "link",
    ["[the guide](https://a.example/a_(b) 'Title')", "![cat](/c.png)", "<https://a.example>"],
)
def test_no_prefix_of_a_link_is_streamed(link):
    start = 9 if link.startswith("<") else 2
    for end in range(start, len(link)):
        assert find_incomplete_link(f"See {link[:end]}") == 4
    assert find_incomplete_link(f"See {link}") == len(link) + 4


def test_brackets_that_are_not_a_link_are_streamed():
    assert find_incomplete_link("Note [1] applies") == 16
    assert find_incomplete_link("[" + "a" * 400) == 401


@pytest.mark.parametrize("chunk_size", [7, 200, 58_000])
def test_padded_tables_stream_a_bounded_amount_of_html(chunk_size):
    text = f"# Heading\n{WIDE_HEADER}{'x\n' * 720}" * 20
    stream, final_length = MarkdownStream(), 0
    for end in range(chunk_size, len(text) + chunk_size, chunk_size):
        final_html, tail_html = stream.update(text[:end])
        final_length += len(final_html)
        assert len(tail_html) < 20 * len(text[:end]) + 10_000
    assert final_length < 31 * len(text)
    assert len(render_markdown(text)) < 2 * len(text)


def test_sparse_table_of_ordinary_width_is_rendered():
    text = "|a" * 12 + "|\n" + "|-" * 12 + "|\n" + f"|x{'|' * 12}\n" * 500
    assert render_markdown(text).count("<td>") == 6_000
