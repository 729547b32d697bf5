"""The widget's scripts and stylesheets, served under a URL prefix that contains their hash.

Static storage is not used: daphne serves no static files, and hashed file names break the
relative imports between modules.
"""

import gzip
import hashlib
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.resources import files
from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles import finders
from django.urls import reverse
from rcssmin import cssmin  # type: ignore[import-untyped]
from rjsmin import jsmin  # type: ignore[import-untyped]

from dddk_django.conf import cache_until_setting_changed

CONTENT_TYPES = frozendict(
    {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8"}
)
STATIC_DIRECTORY = Path(str(files("dddk_django")), "static/dddk_django")
# The panel's stylesheets are concatenated, which saves requests and compresses better.
PANEL_STYLESHEET = "widget.css"
PANEL_STYLESHEET_SOURCES = (
    "panel.css",
    "thread.css",
    "placements.css",
    "pieces-prose.css",
    "pieces.css",
    "connection.css",
)
# The widget loads these for the first piece that needs them.
DEFERRED_STYLESHEET = "widget-deferred.css"
DEFERRED_STYLESHEET_SOURCES = ("pieces-fields.css", "pieces-lists.css")
APP_MODULE = "widget/app.js"
_SIBLING_IMPORT = re.compile(rb'(?<![\w.])import[ {][^;]*from ?"\./([\w-]+\.js)";', re.MULTILINE)
HTMX_PATH = Path(str(files("django_htmx")), "static/django_htmx/htmx-2.min.js")

# htmx initializes against a document that never becomes ready, so it does not process the host's
# page. Its events are not composed, so the host's own htmx does not receive them.
HTMX_MODULE_TEMPLATE = b"""const page = globalThis.document;
let document = {readyState: "loading", addEventListener() {}, createElement: tag => page.createElement(tag)};
class CustomEvent extends globalThis.CustomEvent {
constructor(type, options) { super(type, {...options, composed: false}) }
}
%b
document = page;
export default htmx;
"""  # noqa: E501


@dataclass(frozen=True)
class Asset:
    content: bytes
    content_type: str

    @cached_property
    def gzipped_content(self) -> bytes:
        return gzip.compress(self.content, mtime=0)


@dataclass(frozen=True)
class AssetBundle:
    assets: dict[str, Asset]
    version: str

    def get_url(self, name: str) -> str:
        return reverse("dddk_django:asset", args=[self.version, name])

    def get_stylesheet_urls(self, *names: str) -> list[str]:
        """Return the URLs of `names` and of the host's custom.css, omitting empty files."""
        return [self.get_url(name) for name in (*names, "custom.css") if self.assets[name].content]


def _load_asset(path: Path, *, minify: bool) -> Asset:
    content = path.read_bytes()
    # A host's file is never minified: rjsmin corrupts nested template literals, and rcssmin turns
    # a nested `a :hover` into `a:hover`. Tests check that the package's files use neither.
    if minify and path.is_relative_to(STATIC_DIRECTORY):
        content = jsmin(content) if path.suffix == ".js" else cssmin(content)
    return Asset(content, CONTENT_TYPES[path.suffix])


def _concatenate_app_modules(assets: dict[str, Asset]) -> dict[str, Asset]:
    """Return `APP_MODULE` joined with its static imports, which saves requests and bytes.

    The modules' top-level names must be distinct, and imports must not rename. A test checks it.
    """
    sources: dict[str, bytes] = {}
    replacements = {}

    def add_module(name: str) -> None:
        imported_files = _SIBLING_IMPORT.findall(content := assets[name].content)
        for file_name in imported_files:
            add_module(f"widget/{file_name.decode()}")
        sources.setdefault(name, _SIBLING_IMPORT.sub(b"", content))
        if imported_files:  # An on-demand module that imports this one must not download it again.
            replacements[name] = b'export*from"./app.js"'

    add_module(APP_MODULE)
    replacements[APP_MODULE] = b"\n".join(sources.values())
    return {name: Asset(content, CONTENT_TYPES[".js"]) for name, content in replacements.items()}


@lru_cache(maxsize=1)
def _build_bundle(sources: tuple[tuple[str, Path, int], ...], *, minify: bool) -> AssetBundle:
    """Load `sources`, each a name, a path and a modification time that invalidates the cache."""
    assets = {name: _load_asset(path, minify=minify) for name, path, _ in sources}
    module_paths = [path for name, path, _ in sources if name.startswith("widget/")]
    if minify and all(path.is_relative_to(STATIC_DIRECTORY) for path in module_paths):
        assets |= _concatenate_app_modules(assets)
    for stylesheet, names in (
        (PANEL_STYLESHEET, PANEL_STYLESHEET_SOURCES),
        (DEFERRED_STYLESHEET, DEFERRED_STYLESHEET_SOURCES),
    ):
        css = b"\n".join(assets[name].content for name in names)
        assets[stylesheet] = Asset(css, CONTENT_TYPES[".css"])
    assets["htmx.js"] = Asset(HTMX_MODULE_TEMPLATE % HTMX_PATH.read_bytes(), CONTENT_TYPES[".js"])
    digest = hashlib.sha256()
    for name, asset in assets.items():
        digest.update(name.encode() + asset.content)
    return AssetBundle(assets, digest.hexdigest()[:12])


def _load_bundle() -> AssetBundle:
    """Scan the static directories. As with any static file, the first finder's copy is used."""
    directories = [*map(Path, finders.find("dddk_django/", find_all=True)), STATIC_DIRECTORY]
    paths = {
        path.relative_to(directory).as_posix(): path
        for directory in reversed(directories)
        for path in directory.rglob("*")
        if path.suffix in CONTENT_TYPES
    }
    sources = tuple((name, path, path.stat().st_mtime_ns) for name, path in sorted(paths.items()))
    return _build_bundle(sources, minify=not settings.DEBUG)


_get_cached_bundle = cache_until_setting_changed(_load_bundle)


def get_bundle() -> AssetBundle:
    """Return the minified assets or, under `DEBUG`, the current source files."""
    return _load_bundle() if settings.DEBUG else _get_cached_bundle()
