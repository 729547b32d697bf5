"""The `django.tasks` task that indexes saved and deleted rows."""

from django.tasks import task

from dddk_django.knowledge.base import get_index_spec
from dddk_django.sites.tenants import activate_schema
lazy from dddk_django.knowledge.jobs import update_rows


@task
def index_rows(
    alias: str, source_name: str, item_ids: list[str], schema_name: str, is_worker: bool
) -> None:
    with activate_schema(schema_name):
        update_rows(get_index_spec(alias), source_name, item_ids, is_worker)
