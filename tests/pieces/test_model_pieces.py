import pytest
from django.db.models import UUIDField, Value

from dddk_django import InvalidAnswer, ModelPiece, SurfaceError
from dddk_django.context import AgentContext
from dddk_django.pieces import OptionGroup
from tests.site.models import Order, Product
from tests.site.pieces import ProductCard

TOKEN = "0b7e9c52-5c0f-4a43-9d3e-2f1d0a6b7c11"


class OrderCard(ModelPiece):
    template_name = "site/product_card.html"
    lookup_field = "pk"
    pk: str
    note: str = ""

    @classmethod
    def get_queryset(cls, ctx):
        return Order.objects.filter(customer=ctx.user.pk)


class TokenCard(ModelPiece):
    template_name = "site/product_card.html"
    token: str

    @classmethod
    def get_queryset(cls, ctx):
        return Product.objects.filter(sku="g1").annotate(token=Value(TOKEN, UUIDField()))


def build_option_group(*skus):
    return {"kind": "OptionGroup", "options": [{"sku": sku} for sku in skus]}


def mark_out_of_stock(*skus):
    Product.objects.filter(sku__in=skus).update(in_stock=False)


def test_surface_fetches_instances_in_one_query(site_resolver, products, django_assert_num_queries):
    root = {
        "kind": "Card",
        "children": [{"kind": "MediaCard", "sku": "g1"}, build_option_group("g3", "g2")],
    }
    with django_assert_num_queries(1):
        surface = site_resolver(root)
        html = surface.render("p")
    assert surface.options == [("g3", "Sampler"), ("g2", "Burr grinder")]
    assert "$45.00" in html and "$120.00" in html
    with django_assert_num_queries(1):
        assert site_resolver(surface.json, lenient=True).clean("p", "g2").label == "Burr grinder"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"sku": "g1", "title": "Free"}, r"options\[0\]\.title: There is no such field"),
        ({"sku": "g1", "image": {"src": "/x.png"}}, r"options\[0\]\.image: There is no such"),
        ({"sku": "g1", "value": "g2"}, r"options\[0\]\.value: Leave it out"),
        ({"sku": "g9"}, r"options\[0\]\.sku: Nothing available has the sku 'g9'"),
        ({"sku": "g\0"}, "Nothing available"),
        ({"sku": "g2"}, "The value 'g2' is a duplicate"),
    ],
)
def test_invalid_model_option_is_rejected(site_resolver, products, option, message):
    with pytest.raises(SurfaceError, match=message):
        site_resolver({"kind": "OptionGroup", "options": [option, {"sku": "g2"}]})


def test_model_piece_instance_is_accepted_as_option(site_resolver, products):
    assert site_resolver(OptionGroup(options=[ProductCard(sku="g2")])).options == [
        ("g2", "Burr grinder")
    ]


def test_removed_instance_is_omitted_and_cannot_be_selected(site_resolver, products):
    original = site_resolver(build_option_group("g1", "g2"))
    mark_out_of_stock("g2")
    refetched = site_resolver(original.json, lenient=True)
    assert refetched.options == [("g1", "Pour-over kit")]
    for surface in (original, refetched):
        with pytest.raises(InvalidAnswer, match="not available") as exc_info:
            surface.clean("p", "g2")
        assert "Pour-over" in exc_info.value.html and "grinder" not in exc_info.value.html


def test_value_outside_options_is_rejected(site_resolver, products):
    for value in ("g3", "", None):
        with pytest.raises(InvalidAnswer):
            site_resolver(build_option_group("g1", "g2")).clean("p", value)


def test_placeholder_is_rendered_when_all_instances_are_removed(site_resolver, products):
    mark_out_of_stock("g1")
    for root in (build_option_group("g1"), {"kind": "MediaCard", "sku": "g1"}):
        assert "no longer available" in site_resolver(root, lenient=True).render("p")


def test_queryset_restricts_options_to_owner(catalog, order):
    catalog.register(OrderCard)
    root = {"kind": "OptionGroup", "options": [{"kind": "OrderCard", "pk": f"0{order.pk}"}]}
    owner_context = AgentContext(user=order.customer)
    assert catalog.resolve(root, owner_context).options == [(str(order.pk), "12345")]
    with pytest.raises(SurfaceError, match="Nothing available"):
        catalog.resolve(root, AgentContext())


@pytest.mark.parametrize("key", ["x", "", "9" * 30, "9" * 5_000, -1], ids=lambda key: str(key)[:9])
def test_key_of_wrong_type_is_reported_as_missing(catalog, order, key):
    catalog.extend([OrderCard, TokenCard])
    for root in ({"kind": "OrderCard", "pk": key}, {"kind": "TokenCard", "token": key}):
        with pytest.raises(SurfaceError, match="Nothing available"):
            catalog.resolve(root, AgentContext(user=order.customer))


def test_uuid_key_matches_in_any_format(catalog, resolver, products):
    catalog.register(TokenCard)
    assert "Pour-over kit" in resolver(TokenCard(token=TOKEN.upper().replace("-", ""))).render("p")
