"""Create the shop's database and serve it. Usage: python -m tests.projects.oscar_shop PORT"""

import sys
from decimal import Decimal

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import transaction

from tests.projects.oscar_shop.server import CUSTOMER_EMAIL, CUSTOMER_PASSWORD, PRICES


def create_tables():
    """Create the host's tables from its models, which is much faster than its migrations."""
    labels = {config.label for config in apps.get_app_configs()} - {"dddk_django"}
    settings.MIGRATION_MODULES = dict.fromkeys(labels)
    call_command("migrate", run_syncdb=True, verbosity=0)


@transaction.atomic
def create_rows():
    def create_row(model_name, **fields):
        return apps.get_model(model_name).objects.create(**fields)

    product_class = create_row("catalogue.ProductClass", name="Goods")
    partner = create_row("partner.Partner", name="Warehouse")
    for title, price in PRICES.items():
        product = create_row("catalogue.Product", title=title, product_class=product_class)
        stock = {"partner_sku": product.slug, "price": Decimal(price), "num_in_stock": 100}
        create_row("partner.StockRecord", product=product, partner=partner, **stock)
    country = {"iso_3166_1_a2": "GB", "printable_name": "United Kingdom"}
    create_row("address.Country", is_shipping_country=True, **country)
    users = apps.get_model(settings.AUTH_USER_MODEL).objects
    customer = users.create_user("customer", CUSTOMER_EMAIL, CUSTOMER_PASSWORD)
    order = {"number": "900001", "status": "Shipped", "total_incl_tax": 9, "total_excl_tax": 9}
    create_row("order.Order", user=customer, **order)


django.setup()
create_tables()
create_rows()
call_command("runserver", sys.argv[1], use_reloader=False, skip_checks=True)
