"""System checks. Each message has the fix as its hint."""

from typing import Any

from django.core import checks
from django.db import router
from pydantic import ValidationError

from dddk_django import conf
from dddk_django.checks import (
    attachments,
    configuration,
    deployment,
    knowledge,
    project,
    sites,
    support,
)
from dddk_django.db.routers import check_routers
from dddk_django.db.vendors import check_vendor
from dddk_django.models import AgentSession


def check_setup(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        config = conf.parse_settings()
    except ValidationError as error:
        return list(configuration.describe_invalid_settings(error))
    messages = list(configuration.check_models(config))
    messages += (piece_messages := list(configuration.check_pieces(config)))
    is_catalog_valid = not any(message.id == "dddk_django.E002" for message in piece_messages)
    messages += configuration.check_agents(config, is_catalog_valid=is_catalog_valid)
    messages += knowledge.check_knowledge(config)
    messages += project.check_templates(is_catalog_valid=is_catalog_valid)
    messages += (router_messages := list(check_routers()))
    if not any(message.is_serious() for message in router_messages):
        messages += check_vendor(router.db_for_write(AgentSession))
    messages += sites.check_sites(config)
    messages += attachments.check_attachments(config)
    messages += support.check_support(config)
    return [*messages, *project.check_widget_setup()] if config.agents else messages


def check_deployment(**kwargs: Any) -> list[checks.CheckMessage]:
    try:
        return list(deployment.check_deployment_settings(conf.parse_settings()))
    except ValidationError:
        return []  # `check_setup` reports it.


def register_checks() -> None:
    checks.register(check_setup, "dddk_django")
    checks.register(check_deployment, "dddk_django", checks.Tags.security, deploy=True)
