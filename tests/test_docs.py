"""Check the documentation's examples, links, quoted messages and reference page."""

import re
import sys
import types
from importlib import import_module
from pathlib import Path

import pytest

import dddk_django
from dddk_django import conf

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PYTHON_EXAMPLE_PATTERN = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE_PATTERN = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
# tests/test_install.py runs the README's examples, in a new project.
PAGES_WITH_EXAMPLES = [
    path for path in PAGES[1:] if PYTHON_EXAMPLE_PATTERN.search(path.read_text())
]


def read_python_sources(directory):
    return "".join(path.read_text() for path in (ROOT / directory).rglob("*.py"))


def get_heading_anchors(page_path):
    headings = re.findall(r"^#+ (.*)", page_path.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page_path", PAGES_WITH_EXAMPLES, ids=lambda path: path.name)
def test_python_examples_run(page_path, model, products, order, monkeypatch):
    # The examples import from a `shop` app, which tests.site provides.
    for suffix in ("", ".agents", ".models", ".pieces"):
        monkeypatch.setitem(sys.modules, f"shop{suffix}", import_module(f"tests.site{suffix}"))
    example_module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", example_module)
    model.otherwise = "It has shipped."
    namespace = vars(example_module)
    for source in PYTHON_EXAMPLE_PATTERN.findall(page_path.read_text()):
        exec(compile(source, str(page_path), "exec"), namespace)
    for name, test_function in namespace.items():
        if name.startswith("test_"):
            test_function()
    if "DDDK" in namespace:
        assert conf.Config.model_validate(example_module.DDDK)


@pytest.mark.parametrize("page_path", PAGES, ids=lambda path: path.name)
def test_relative_links_resolve(page_path):
    prose = CODE_PATTERN.sub("", page_path.read_text())
    for relative_path, anchor in RELATIVE_LINK_PATTERN.findall(prose):
        target_path = page_path.parent / relative_path if relative_path else page_path
        assert target_path.exists()
        if anchor:
            assert anchor in get_heading_anchors(target_path)


def test_readme_lists_every_page():
    table = PAGES[0].read_text().partition("## Documentation")[2]
    assert [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in table] == []


def test_troubleshooting_table_quotes_existing_messages():
    section = (ROOT / "docs/deployment.md").read_text().partition("## Troubleshooting")[2]
    quoted_messages = re.findall(r'"(.+?)"', section)
    package_source = read_python_sources("dddk_django")
    assert quoted_messages
    assert [message for message in quoted_messages if message not in package_source] == []


def test_reference_lists_every_setting_check_command_and_public_name():
    sections = conf.ConfigSection.__subclasses__()
    setting_keys = [name.upper() for section in sections for name in section.model_fields]
    check_ids = re.findall(r'id="dddk_django\.(\w+)"', read_python_sources("dddk_django/checks"))
    reference = (ROOT / "docs/reference.md").read_text()
    commands = [path.stem for path in (ROOT / "dddk_django/management/commands").glob("dddk_*.py")]
    expected_names = (*setting_keys, *check_ids, *commands, *dddk_django.__all__)
    assert [name for name in expected_names if not re.search(rf"`@?{name}\b", reference)] == []
