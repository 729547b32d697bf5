"""The Markdown, HTML, text and PDF files of a directory as documents."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from hashlib import file_digest
from pathlib import Path
from urllib.parse import quote

from django.conf import settings
from django.utils.text import capfirst
lazy from charset_normalizer import from_bytes
lazy from pypdf import PdfReader

from dddk_django.knowledge.documents import Document
from dddk_django.knowledge.sources.base import Source, SourceEntry, UnreadableDocument
lazy from dddk_django.knowledge.analysis import score_languages
lazy from dddk_django.knowledge.sources.html import extract_page

MAX_FILE_BYTES = 50_000_000
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(\w+:.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FRONT_MATTER_FIELD = re.compile(r"^(title|url|language|lang):[ \t]*(.+)$", re.MULTILINE | re.I)
_TITLE_HEADING = re.compile(r"\A(?:#{1,6}[ \t]+(.+)|(.+)\n=+[ \t]*$)", re.MULTILINE)
# Turkish has none. Its code page differs from cp1252 in letters that only occur beside these.
_ACUTE_VOWEL = re.compile(rb"[\xe1\xed\xf3\xfa]")
_NON_LATIN_BYTES = re.compile(rb"[\x80-\xff]{5}|[\0-\x08]|\A(?:\xff\xfe|\xfe\xff|\xef\xbb\xbf)")
_NON_ASCII_WORD = re.compile(r"(?<!\S)[!-~]*+[^\s!-~]\S*")
# What authoring tools store when the author has set no title.
_PLACEHOLDER_TITLE = re.compile(r"untitled|\(anonymous\)|microsoft word - .*|.*\.[a-z]{3,4}", re.I)


def _score_decoding(text: str) -> int:
    sample = " ".join(_NON_ASCII_WORD.findall(text[:20_000]))
    return max(score_languages(sample).values(), default=0)


def _decode_bytes(content: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return content.decode()
    if _NON_LATIN_BYTES.search(content):
        return None if (match := from_bytes(content).best()) is None else str(match)
    # In a short file, the library confuses the code pages of the Latin script.
    names = ("cp1252" if _ACUTE_VOWEL.search(content) else "cp1254", "cp1250", "cp1257")
    return max((content.decode(name, "replace") for name in names), key=_score_decoding)


def _decode_text(path: Path) -> str:
    text = _decode_bytes(path.read_bytes())
    if text is None or text.count("\0") > 1 + len(text) // 100:
        raise UnreadableDocument("It is not text. Save it as UTF-8.")
    text = text.replace("\0", "").replace("\u00a0", " ")
    return "\n".join(text.lstrip("\ufeff").splitlines()).strip()


def _read_markdown(path: Path) -> dict[str, str]:
    text, fields = _decode_text(path), {}
    if match := _FRONT_MATTER.match(text):
        for name, value in _FRONT_MATTER_FIELD.findall(match[1]):
            fields["language" if name.lower() == "lang" else name.lower()] = value.strip(" \t\"'")
        text = text[match.end() :].strip()
    if "title" not in fields and (match := _TITLE_HEADING.match(text)):
        fields["title"], text = (match[1] or match[2]).strip(), text[match.end() :]
    return fields | {"text": text}


def _read_html(path: Path) -> dict[str, str]:
    return extract_page(_decode_text(path))._asdict()


def _read_pdf(path: Path) -> dict[str, str]:
    reader = PdfReader(path)
    if not (text := "\n\n".join(page.extract_text() for page in reader.pages)).strip():
        raise UnreadableDocument("The PDF has no text layer. Run OCR on it.")
    title = str((reader.metadata and reader.metadata.title) or "").strip()
    return {"text": text, "title": "" if _PLACEHOLDER_TITLE.fullmatch(title) else title}


_READERS: frozendict[str, Callable[[Path], dict[str, str]]] = frozendict(
    dict.fromkeys((".md", ".markdown", ".mdx", ".txt", ".text", ".rst"), _read_markdown)
    | dict.fromkeys((".html", ".htm"), _read_html)
    | {".pdf": _read_pdf}
)
_UNSUPPORTED_SUFFIXES = (".doc", ".docx", ".odt", ".rtf", ".pages", ".xlsx", ".pptx", ".csv")


class FileSource(Source):
    def __init__(
        self, directory: str | os.PathLike[str], *, url: str = "", language: str = ""
    ) -> None:
        """`url` may contain `{path}`, the relative path, or `{slug}`, that without its suffix."""
        self._directory = Path(getattr(settings, "BASE_DIR", ""), directory)
        self._url, self._language = url, language
        self.name = f"{self._directory.name}/"

    def _list_paths(self) -> Iterator[Path]:
        def raise_error(error: OSError) -> None:
            raise error

        for parent, directory_names, names in self._directory.walk(on_error=raise_error):
            directory_names[:] = sorted(name for name in directory_names if name[0] != ".")
            for name in sorted(names):
                suffix = Path(name).suffix.lower()
                is_document = suffix in _READERS or suffix in _UNSUPPORTED_SUFFIXES
                if is_document and not name.startswith((".", "~$")):
                    yield parent / name

    def list_entries(self, item_ids: Collection[str] | None = None) -> Iterator[SourceEntry]:
        for path in self._list_paths():
            name = path.relative_to(self._directory).as_posix()
            version = (digest := _hash_file(path)) and (digest, self._url, self._language)
            yield SourceEntry(name, version, partial(self._load_file, path, name))

    def _load_file(self, path: Path, name: str) -> Document:
        try:
            if (read_file := _READERS.get(path.suffix.lower())) is None:
                raise UnreadableDocument("Save it as Markdown, HTML, text or PDF.")
            if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
                raise UnreadableDocument(f"It is not a file of at most {MAX_FILE_BYTES:,} bytes.")
            fields = read_file(path)
        except Exception as error:  # A parser raises many types for a damaged file.
            raise UnreadableDocument(str(error) or repr(error)) from error
        if not (fields["text"].strip() or fields.get("title")):
            raise UnreadableDocument("It has no text.")
        url = self._url.replace("{path}", quote(name, errors="replace"))
        url = url.replace("{slug}", quote(name.removesuffix(path.suffix), errors="replace"))
        return Document(
            id=name,
            title=fields.get("title") or str(capfirst(re.sub("[-_]", " ", path.stem))),
            text=fields["text"],
            url=fields.get("url") or url,
            language=fields.get("language") or self._language,
        )

    def find_problems(self) -> Iterator[str]:
        if not self._directory.is_dir():
            yield f"{self._directory} is not a directory."

    def get_signature(self) -> object:
        """During development, an edited file is indexed without a command."""
        try:
            paths = self._list_paths() if settings.DEBUG else ()
            return [(path.name, path.stat().st_mtime_ns) for path in paths]
        except OSError:
            return None


def _hash_file(path: Path) -> str | None:
    """Hash the content, because every deployment changes the modification time."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            return None
        with path.open("rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:
        return None  # Loading the file reports the error.
