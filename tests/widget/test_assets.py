"""The asset bundle: minification, `DEBUG`, host overrides and module paths."""

import os
import posixpath
import re
import shutil
import subprocess

import pytest
from django.core.management import call_command
from pygments.lexers.javascript import JavascriptLexer
from pygments.token import Comment, String
from rcssmin import cssmin
from rjsmin import jsmin

from dddk_django.widget.assets import (
    DEFERRED_STYLESHEET_SOURCES,
    PANEL_STYLESHEET_SOURCES,
    STATIC_DIRECTORY,
    get_bundle,
)

SOURCES = {
    path.relative_to(STATIC_DIRECTORY).as_posix(): path.read_bytes()
    for path in sorted(STATIC_DIRECTORY.rglob("*"))
    if path.is_file()
}
SCRIPT_NAMES = [name for name in SOURCES if name.endswith(".js")]
WIDGET_MODULE_NAMES = [name for name in SCRIPT_NAMES if name.startswith("widget/")]
STYLESHEET_NAMES = [name for name in SOURCES if name.endswith(".css")]
# The CSSOM normalizes selectors and ordinary values, but keeps the whitespace of a value that has
# var() and of a custom property, so optional whitespace is removed here.
SERIALIZE_STYLESHEET = r"""(css) => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  const normalizeRule = ({ cssText }) => cssText.replace(/\s+/g, " ").replace(/ ?([,/]) ?/g, "$1");
  return [...sheet.cssRules].map(normalizeRule);
}"""


def tokenize_script(script):
    """Return the tokens of `script`, without comments and whitespace outside of literals."""
    return [
        text
        for kind, text in JavascriptLexer().get_tokens(script.decode())
        if kind not in Comment and (text.strip() or (text and kind in String))
    ]


@pytest.fixture
def host_directory(settings, tmp_path):
    settings.STATICFILES_DIRS = [tmp_path]
    (tmp_path / "dddk_django/widget").mkdir(parents=True)
    return tmp_path / "dddk_django"


def test_package_files_are_minified(client):
    for name in ("loader.js", "launcher.css"):
        content = client.get(get_bundle().get_url(name)).content
        assert b"\n  " not in content
        assert 0 < len(content) < len(SOURCES[name])


def test_debug_serves_the_source_under_another_version(client, settings):
    minified_version = get_bundle().version
    settings.DEBUG = True
    assert {name: client.get(get_bundle().get_url(name)).content for name in SOURCES} == SOURCES
    assert get_bundle().version != minified_version


@pytest.mark.parametrize(("debug", "expected"), [(True, b"// second"), (False, b"// first")])
def test_edited_file_is_reloaded_only_under_debug(settings, host_directory, debug, expected):
    settings.DEBUG = debug
    path = host_directory / "effect.js"
    path.write_text("// first")
    assert get_bundle().assets["effect.js"].content == b"// first"
    path.write_text("// second")
    os.utime(path, (0, path.stat().st_mtime + 1))
    assert get_bundle().assets["effect.js"].content == expected


def test_host_override_in_a_subdirectory_is_not_minified(client, host_directory):
    script = "// A comment.\nexport const text = `a ${1 && `b  c`}`;\n"
    (host_directory / "widget/panel.js").write_text(script)
    assert client.get(get_bundle().get_url("widget/panel.js")).text == script


def test_app_module_contains_its_imports_unless_the_host_overrides_one(host_directory, settings):
    app_module = get_bundle().assets["widget/app.js"].content
    assert re.findall(rb'from ?"([^"]+)"', app_module) == [b"../htmx.js"]
    assert b"class Thread" in app_module
    assert not re.search(rb"import \{[^}]* as ", b"".join(map(SOURCES.get, WIDGET_MODULE_NAMES)))
    (host_directory / "widget/panel.js").write_text("export class Panel {}")
    settings.STATICFILES_DIRS = [host_directory.parent]  # Clears the cached bundle.
    assert b'"./panel.js"' in get_bundle().assets["widget/app.js"].content


def test_minified_scripts_are_valid_modules(tmp_path):
    if (node := shutil.which("node")) is None:
        pytest.skip("Node.js is not on PATH.")
    for name in [*SCRIPT_NAMES, "htmx.js"]:
        path = tmp_path / f"{name.replace('/', '-')}.mjs"
        path.write_bytes(get_bundle().assets[name].content)
        result = subprocess.run([node, "--check", path], capture_output=True, check=False)
        assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("name", SCRIPT_NAMES)
def test_minification_preserves_script_tokens(name):
    assert tokenize_script(jsmin(SOURCES[name])) == tokenize_script(SOURCES[name])


def test_token_comparison_detects_a_corrupted_template_literal():
    script = b"const text = `a ${label && `: ${label}`}`;"
    assert tokenize_script(jsmin(script)) != tokenize_script(script)


async def test_minification_preserves_stylesheet_rules(browser):
    async def parse_rules(css):
        return await page.evaluate(SERIALIZE_STYLESHEET, css.decode())

    async with await browser.new_page() as page:
        unsupported_css = b".a { .b :hover { color: red } }"
        assert await parse_rules(cssmin(unsupported_css)) != await parse_rules(unsupported_css)
        for name in STYLESHEET_NAMES:
            minified_css = get_bundle().assets[name].content
            assert await parse_rules(minified_css) == await parse_rules(SOURCES[name]), name


def test_widget_loads_every_stylesheet_of_the_pieces():
    names = {name for name in STYLESHEET_NAMES if name.startswith("pieces")}
    assert names <= {*PANEL_STYLESHEET_SOURCES, *DEFERRED_STYLESHEET_SOURCES}


def test_relative_references_resolve_to_assets():
    targets = {
        posixpath.normpath(posixpath.join(posixpath.dirname(name), reference))
        for name in SCRIPT_NAMES
        for reference in re.findall(r'"(\.\.?/[\w./-]+)"', SOURCES[name].decode())
    }
    assert {"widget/app.js", "htmx.js", "web.css"} <= targets <= set(get_bundle().assets)


def test_entry_points_and_effect_modules_are_at_the_root():
    """Cached pages request the first three, and stored turns name the others."""
    expected = {"loader.js", "inline.js", "palette.js", "web.js", "event.js", "command.js"}
    expected.add("refresh.js")
    assert {name for name in SCRIPT_NAMES if "/" not in name} == expected


def test_collectstatic_succeeds_with_manifest_storage(settings, tmp_path):
    backend = "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"
    settings.STATIC_ROOT = tmp_path
    settings.STORAGES = {**settings.STORAGES, "staticfiles": {"BACKEND": backend}}
    call_command("collectstatic", interactive=False, verbosity=0)
    assert list(tmp_path.glob("dddk_django/widget/pieces.*.js"))
