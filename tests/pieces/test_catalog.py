import json
from typing import Literal

import pytest
from django.core.exceptions import ImproperlyConfigured
from pydantic import BaseModel

from dddk_django import ModelPiece, Piece, PieceCatalog, SurfaceError
from dddk_django.context import AgentContext
from dddk_django.pieces import BUILT_IN_KINDS, DEFAULT_KINDS, Text, get_catalog
from tests.pieces.examples import EXAMPLES
from tests.site.pieces import ProductCard


class Rating(Piece):
    """How customers rate something."""

    template_name = "dddk_django/pieces/text.html"
    text: str


def get_schemas_by_kind(catalog):
    return {
        schema["properties"]["kind"]["enum"][0]: schema
        for schema in catalog.schema()["properties"]["root"]["anyOf"]
    }


def test_docs_have_an_example_of_every_kind():
    assert EXAMPLES.keys() == BUILT_IN_KINDS.keys()


@pytest.mark.parametrize("kind", EXAMPLES)
def test_example_renders_identically_from_stored_json(resolver, kind):
    surface = resolver({"root": EXAMPLES[kind]})
    restored = resolver(json.loads(json.dumps(surface.json)))
    assert restored.json == surface.json
    assert restored.render("p") == surface.render("p")
    assert "no longer available" not in surface.render("p")


def test_schema_has_no_references_or_password_input(catalog):
    text = json.dumps(catalog.schema())
    assert get_schemas_by_kind(catalog).keys() == BUILT_IN_KINDS.keys()
    for keyword in ("$ref", "$defs", "template_name", "password", '"null"', '"default"'):
        assert keyword not in text
    assert "title" in get_schemas_by_kind(catalog)["MediaCard"]["required"]


def test_recursive_schema_is_truncated_to_plain_object(catalog):
    class Branch(BaseModel):
        shape: Literal["twig"]
        branches: list[Branch] = []

    @catalog.register
    class Tree(Rating):
        trunk: Branch

    trunk = get_schemas_by_kind(catalog)["Tree"]["properties"]["trunk"]["properties"]
    assert trunk["branches"]["items"] == {"type": "object"}
    assert trunk["shape"]["enum"] == ["twig"]


@pytest.mark.parametrize("names", [None, ["OptionGroup", "Text"]])
def test_option_schema_has_only_the_fields_of_replaced_card(names):
    subset = get_catalog().only(names)
    option = get_schemas_by_kind(subset)["OptionGroup"]["properties"]["options"]["items"]
    assert list(option["properties"]) == ["sku"]
    assert "src" not in json.dumps(subset.schema())


def test_default_subset_includes_kinds_registered_later(catalog):
    subset = catalog.only(None)
    assert set(subset.names) == set(DEFAULT_KINDS)
    assert catalog.only(None) is subset
    assert subset.schema() is subset.schema()
    catalog.register(Rating)
    assert get_schemas_by_kind(subset)["Rating"]["description"] == "How customers rate something."


def test_kind_outside_subset_is_rejected(catalog):
    with pytest.raises(SurfaceError, match=r"root\.kind: No piece is named 'Tag'.* has: Text\.$"):
        catalog.only(["Text"]).resolve(EXAMPLES["Tag"], AgentContext())
    with pytest.raises(SurfaceError, match="'Txet'"):
        catalog.only(["Txet"])


def test_site_catalog_reflects_setting_changes(override_config):
    subset = get_catalog().only(None)
    assert subset.get("MediaCard") is ProductCard
    override_config(PIECES={})
    assert subset.get("MediaCard") is BUILT_IN_KINDS["MediaCard"]


def test_extend_keeps_names_and_does_not_modify_source():
    first = PieceCatalog({"Stars": Rating})
    second = PieceCatalog([Text]).extend(first)
    assert (second.names, list(second), first.names) == (
        ["Text", "Stars"],
        [Text, Rating],
        ["Stars"],
    )


def test_register_rejects_invalid_piece_class(catalog):
    class NoTemplate(Piece):
        pass

    class AmbiguousLookup(ModelPiece):
        template_name = "x.html"
        sku: str
        note: str

    for piece, hint in [
        (NoTemplate, "template_name"),
        (AmbiguousLookup, "lookup_field"),
        (dict, "subclass"),
    ]:
        with pytest.raises(ImproperlyConfigured, match=hint):
            catalog.register(piece)
