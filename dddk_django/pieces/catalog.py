"""Registries of piece classes: the site's catalog and the subsets that agents may use."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from dddk_django.conf import cache_until_setting_changed, get_config
from dddk_django.context import AgentContext
from dddk_django.errors import SurfaceError
from dddk_django.pieces.base import ModelPiece, Piece
from dddk_django.pieces.kinds import BUILT_IN_KINDS, DEFAULT_KINDS
from dddk_django.pieces.kinds.content import MediaCard
from dddk_django.pieces.resolved_surface import ResolvedSurface
from dddk_django.pieces.schema import build_surface_schema
from dddk_django.pieces.surface_parser import format_value

type KindsByName = Mapping[str, type[Piece]]


def _validate_piece_class(piece: type[Piece]) -> type[Piece]:
    if not (isinstance(piece, type) and issubclass(piece, Piece)):
        raise ImproperlyConfigured(f"{piece!r} is not a subclass of dddk_django.Piece.")
    if "template_name" in piece.model_fields or not getattr(piece, "template_name", None):
        raise ImproperlyConfigured(
            f'{piece.__name__} needs template_name = "...", with no type annotation.'
        )
    if issubclass(piece, ModelPiece):
        piece.get_lookup_field()
    return piece


class PieceCatalog:
    """Piece classes by kind name. Iteration yields the classes."""

    def __init__(self, pieces: Iterable[type[Piece]] | KindsByName = ()) -> None:
        self._registered_kinds: KindsByName = {}  # Copied on write: other threads iterate over it.
        self._subsets: dict[tuple[str, ...] | None, PieceCatalog] = {}
        self.extend(pieces)

    def register[T: type[Piece]](self, piece: T, name: str | None = None) -> T:
        """Add or replace the kind `name`, by default the class name. Usable as a decorator."""
        _validate_piece_class(piece)
        self._registered_kinds = {**self._registered_kinds, name or piece.__name__: piece}
        return piece

    def extend(self, pieces: Iterable[type[Piece]] | KindsByName) -> Self:
        """Register `pieces`: an iterable of classes, a mapping by name, or another catalog."""
        if isinstance(pieces, PieceCatalog):
            pieces = pieces._get_kinds()
        items = pieces.items() if isinstance(pieces, Mapping) else ((None, cls) for cls in pieces)
        for name, piece in items:
            self.register(piece, name)
        return self

    def get(self, name: str) -> type[Piece]:
        if not isinstance(name, str) or (piece := self._get_kinds().get(name)) is None:
            raise SurfaceError(
                f"No piece is named {format_value(name)}. The catalog has: {', '.join(self.names)}."
            )
        return piece

    @property
    def names(self) -> list[str]:
        return list(self._get_kinds())

    @property
    def card_class(self) -> type[Piece]:
        """The class of an `OptionGroup`'s options, even if the catalog has no `MediaCard`."""
        return self._get_kinds().get("MediaCard", MediaCard)

    def __iter__(self) -> Iterator[type[Piece]]:
        return iter(self._get_kinds().values())

    def __contains__(self, kind: object) -> bool:
        return kind in self._get_kinds() or kind in self._get_kinds().values()

    def get_name(self, piece: type[Piece]) -> str:
        """Return the kind name under which `piece` is registered, or raise `SurfaceError`."""
        kinds = self._get_kinds()
        for name, registered in (*kinds.items(), ("MediaCard", self.card_class)):
            if registered is piece:
                return name
        if replacement := kinds.get(piece.__name__):
            path = f"{replacement.__module__}.{replacement.__name__}"
            raise SurfaceError(f"This site's {piece.__name__} is {path}. Build that one.")
        raise SurfaceError(f'{piece.__name__} is not in the catalog. Add it to DDDK["PIECES"].')

    def only(self, names: Iterable[str] | None) -> PieceCatalog:
        """Return a live view of `names`. None selects `DEFAULT_KINDS` and the host's own kinds."""
        key = None if names is None else tuple(names)
        subset = self._subsets.get(key) or _CatalogSubset(self, key)
        subset._get_kinds()  # Raises SurfaceError for an unknown name.
        return self._subsets.setdefault(key, subset)

    def schema(self) -> dict[str, Any]:
        """Return the JSON Schema of `{root, data?}`. It is cached and must not be mutated."""
        return build_surface_schema(tuple(self._get_kinds().items()), self.card_class)

    def resolve(self, surface: Any, ctx: AgentContext, *, lenient: bool = False) -> ResolvedSurface:
        """Validate `surface` (JSON, a `Surface` or a `Piece`) and fetch its model instances.

        With `lenient`, used for stored surfaces, a missing instance is omitted instead of raising.
        """
        return ResolvedSurface(self, surface, ctx, lenient=lenient)

    def _get_kinds(self) -> KindsByName:
        return self._registered_kinds


class _CatalogSubset(PieceCatalog):
    def __init__(self, parent: PieceCatalog, names: tuple[str, ...] | None) -> None:
        super().__init__()
        self._parent, self._names = parent, names

    @property
    def card_class(self) -> type[Piece]:
        return self._registered_kinds.get("MediaCard") or self._parent.card_class

    def _get_kinds(self) -> KindsByName:
        kinds = self._parent._get_kinds()
        names: Iterable[str] | None = self._names
        if names is None:
            names = [name for name in kinds if name in DEFAULT_KINDS or name not in BUILT_IN_KINDS]
        selected = {name: kinds.get(name) or self._parent.get(name) for name in names}
        return {**selected, **self._registered_kinds}


@cache_until_setting_changed
def _load_configured_kinds() -> KindsByName:
    paths = get_config().pieces
    return {name: _validate_piece_class(import_string(path)) for name, path in paths.items()}


class _SiteCatalog(PieceCatalog):
    def _get_kinds(self) -> KindsByName:
        return {**BUILT_IN_KINDS, **_load_configured_kinds(), **self._registered_kinds}


_site_catalog = _SiteCatalog()


def get_catalog() -> PieceCatalog:
    """Return the site's catalog: built-in kinds, then `DDDK["PIECES"]`, then registered kinds."""
    return _site_catalog
