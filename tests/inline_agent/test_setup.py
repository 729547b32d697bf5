"""InlineAgent's options, template tag, form widgets and admin mixin."""

import pytest
from django.contrib import admin
from django.contrib.auth.models import AnonymousUser, User
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.template import Context, Template

from dddk_django import InlineAction, InlineAgent, InlineAgentMixin
from dddk_django.inline_agent.agent import EditRequest
from tests.inline_agent.site import PostForm


def render_tag(tag, **context):
    return Template("{% load dddk_inline %}" + tag).render(Context(context))


@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("a", '  "b"\n', "b"),
        ("a", "```text\n<passage>\nb\n</passage>\n```", "b"),
        ("a", '"b" and "c"', '"b" and "c"'),
        ("«a»", "“b”", "“b”"),
        ("```\na\n```", "```\nb\n```", "```\nb\n```"),
        ("a", "b\r\n\r\nc", "b\n\nc"),
    ],
)
def test_only_delimiters_added_by_the_model_are_stripped(text, reply, expected):
    assert EditRequest(text, "Fix.").clean_reply(reply) == expected


def test_translate_choices_follow_the_languages_setting(settings):
    assert "Japanese" in InlineAgent().actions["translate"].choices
    settings.LANGUAGES = [("de", "German"), ("chr", "Cherokee")]
    choices = InlineAgent().actions["translate"].choices
    assert choices == {"German": "Deutsch", "Cherokee": "Cherokee"}


@pytest.mark.parametrize(
    ("misconfigure", "expected_message"),
    [
        (lambda: InlineAgent(audience="all"), "staff, users, everyone"),
        (lambda: InlineAgent(omit=["shorten"]), "shorter"),
        (lambda: InlineAction("a", "A", "For {choice}."), "choices="),
        (lambda: render_tag('{% dddk_inline agent="support" %}'), "which has: editor, public"),
    ],
)
def test_configuration_error_names_the_valid_values(misconfigure, expected_message):
    with pytest.raises(ImproperlyConfigured, match=expected_message):
        misconfigure()


def test_inline_agent_listed_first_raises_a_check_warning(override_config, settings):
    assert checks.run_checks(tags=["dddk_django"]) == []
    override_config(AGENTS=dict(reversed(settings.DDDK["AGENTS"].items())))
    (message,) = checks.run_checks(tags=["dddk_django"])
    assert (message.id, message.hint) == ("dddk_django.W006", "List 'support' first.")


def test_permission_restricts_the_audience(customer):
    assert InlineAgent(audience="users").is_accessible_to(customer)
    assert not InlineAgent(audience="users").is_accessible_to(AnonymousUser())
    restricted_agent = InlineAgent(audience="users", permission="site.change_product")
    assert not restricted_agent.is_accessible_to(customer)
    assert not InlineAgent().is_accessible_to(User(is_staff=True, is_active=False))


def test_tag_selects_the_agent_accessible_to_the_user(override_config):
    tag = "{% dddk_inline user=user %}"
    assert 'data-dddk-editor="editor"' in render_tag(tag, user=User(is_staff=True))
    assert 'data-dddk-editor="public"' in render_tag(tag, user=AnonymousUser())
    override_config(AGENTS={})
    assert render_tag(tag, user=User(is_staff=True)) == ""


def test_form_media_includes_the_editor_once():
    assert str(PostForm().media).count("<template") == 1
    assert 'rows="3"' in str(PostForm()["body"])


def test_admin_mixin_marks_text_fields_only_for_users_with_access(rf, db):
    class UserAdmin(InlineAgentMixin, admin.ModelAdmin):
        fields = ["first_name", "email", "is_staff", "date_joined"]

    def get_editable_field_names(user):
        request = rf.get("/")
        request.user = user
        fields = UserAdmin(User, admin.site).get_form(request).base_fields
        return [name for name, field in fields.items() if "data-dddk-edit" in field.widget.attrs]

    assert get_editable_field_names(User(is_staff=True)) == ["first_name"]
    assert get_editable_field_names(User()) == []
