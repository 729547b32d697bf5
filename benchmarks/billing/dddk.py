"""This package with its defaults."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from asgiref.sync import sync_to_async

import dddk_django
from benchmarks.harness.django_setup import configure_django
from benchmarks.harness.workload import SYSTEM_PROMPT


async def configure_project(model: str) -> None:
    alias = {"MODEL": model, "BASE_URL": os.environ["OPENAI_BASE_URL"], "API": "responses"}
    settings = {"DDDK": {"LLM": {"default": alias | {"API_KEY": "unused"}}}, "STATIC_URL": "/s/"}
    templates = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
    await sync_to_async(configure_django)("dddk_django", TEMPLATES=templates, **settings)


async def start_conversation(model: str, tool: Any) -> Callable[[str], Awaitable[str]]:
    await configure_project(model)
    tools = [dddk_django.tool(tool, read_only=True)]
    agent = dddk_django.TaskAgent(system_prompt=SYSTEM_PROMPT, tools=tools)
    return partial(agent.aask, session=await dddk_django.AgentSession.objects.anamed("bill"))
