from typing import Any

from django.core.management.base import BaseCommand

from demo_site.shop.seed import seed_database


class Command(BaseCommand):
    help = "Add the demo's products, help articles, accounts and orders where they are missing."

    def handle(self, *args: Any, **options: Any) -> None:
        seed_database()
