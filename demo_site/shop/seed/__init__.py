"""The demo's sample data. Seeding is idempotent: it creates only the missing rows."""

import tomllib
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from demo_site.sample_traffic import seed_sample_traffic
from demo_site.shop.cart import DELIVERY_TIME
from demo_site.shop.models import Article, Category, Order, Product
from demo_site.shop.models.orders import Status

PASSWORD = "slow-pour"


@transaction.atomic
def seed_database() -> None:
    catalog = _load_toml("catalog")
    for slug, name in catalog["categories"].items():
        Category.objects.get_or_create(slug=slug, defaults={"name": name})
    for sku, fields in catalog["products"].items():
        fields["category"] = Category.objects.get(slug=fields["category"])
        fields["picture"] = f"catalog/{sku}.svg"
        Product.objects.get_or_create(sku=sku, defaults=fields)
    for slug, fields in _load_toml("help").items():
        Article.objects.get_or_create(slug=slug, defaults=fields)

    _get_or_create_user("staff", is_staff=True, is_superuser=True)
    customer = _get_or_create_user("customer")
    for number, fields in _load_toml("orders").items():
        if not Order.objects.filter(number=number).exists():
            _create_order(int(number), customer, **fields)
    seed_sample_traffic()


def _load_toml(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def _get_or_create_user(username: str, **flags: bool) -> User:
    user = User.objects.filter(username=username).first()
    return user or User.objects.create_user(username, f"{username}@example.com", PASSWORD, **flags)


def _create_order(
    number: int, customer: User, skus: list[str], events: list[dict[str, Any]], **fields: Any
) -> None:
    for event in events:
        event["at"] = timezone.now() - timedelta(hours=event.pop("hours_ago"))
    placed_at, status = events[0]["at"], events[-1]["status"]
    order = Order.objects.create(
        number=number,
        customer=customer,
        status=status,
        placed_at=placed_at,
        expected_on=None if status == Status.DELIVERED else (placed_at + DELIVERY_TIME).date(),
        name="Sample customer",
        email=customer.email,
        address="1 Example Street",
        city="Example City",
        postcode="00000",
        **fields,
    )
    for product in Product.objects.filter(sku__in=skus):
        order.lines.create(product=product, price=product.price)
    for event in events:
        order.events.create(**event)
