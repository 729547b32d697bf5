"""Create the sites' database and serve them. Usage: python -m tests.projects.wagtail_site PORT"""

import sys

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
lazy from wagtail.models import Locale, Page, PageViewRestriction, Site


def create_site(root, name):
    home = root.add_child(instance=Page(title=name))
    Site.objects.create(
        hostname=f"{name}.localhost", port=sys.argv[1], site_name=name, root_page=home
    )
    home.add_child(instance=Page(title=f"Delivery {name}"))
    home.add_child(instance=Page(title="Delivery draft", live=False))
    private_page = home.add_child(instance=Page(title="Delivery private"))
    PageViewRestriction.objects.create(page=private_page, restriction_type="login")


django.setup()
# Tables are created from the models, which is much faster than Wagtail's migrations.
labels = {config.label for config in apps.get_app_configs()} - {"dddk_django"}
settings.MIGRATION_MODULES = dict.fromkeys(labels)
call_command("migrate", run_syncdb=True, verbosity=0, skip_checks=True)
Locale.objects.create(language_code="en")
root_page = Page.add_root(title="Root")
for site_name in ("north", "south"):
    create_site(root_page, site_name)
call_command("runserver", sys.argv[1], use_reloader=False, skip_checks=True)
