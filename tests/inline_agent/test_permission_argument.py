"""Every constructor that takes `permission` validates it."""

from functools import partial

import pytest
from django.core.exceptions import ImproperlyConfigured

from dddk_django import InlineAgent, TaskAgent, WebAgent, present_form, tool
from tests.site.agents import CallbackForm, opening_hours


@pytest.mark.parametrize(
    "constructor",
    [
        InlineAgent,
        WebAgent,
        partial(TaskAgent, system_prompt="Help."),
        partial(tool, opening_hours.handler),
        partial(present_form, CallbackForm),
    ],
)
def test_permission_list_is_rejected_at_construction(constructor):
    with pytest.raises(ImproperlyConfigured, match="permission="):
        constructor(permission=["site.view_order"])
