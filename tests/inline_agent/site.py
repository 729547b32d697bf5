"""A test site with editable fields on a plain page, beside the chat, in a form and in an admin."""

from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.template import RequestContext, Template
from django.urls import path

from dddk_django import (
    InlineAction,
    InlineAgent,
    InlineAgentInput,
    InlineAgentMixin,
    InlineAgentTextarea,
)
from tests.site import urls
from tests.site.models import Product

editor = InlineAgent(
    llm="cheap",
    system_prompt=lambda ctx: f"House style for {ctx.user}.",
    actions=[InlineAction("sign", "Sign off", "Add a warm closing line.")],
)
public = InlineAgent(audience="everyone", omit=["instruction", "translate"])

PAGE_TEMPLATE = """{% load dddk dddk_inline %}
<!doctype html><html lang="en"><head><title>Write</title>
<meta name="viewport" content="width=device-width, initial-scale=1">{{ form.media }}</head>
<body><main><h1>Write</h1>BODY</main></body></html>"""
FIELDS_HTML = """
<p><label>Title <input id="title" data-dddk-edit maxlength="30" size="34"></label>
<p><label>Body <textarea id="body" data-dddk-edit rows="6" cols="36"></textarea></label>
<div id="rich" contenteditable data-dddk-edit role="textbox" aria-label="Rich"></div>
<p><label>Plain <input id="plain"></label>
<div data-dddk-edit>
  <label>Secret <input id="secret" type="password"></label>
  <label>Shown <input id="shown" autocomplete="current-password"></label>
  <label>Back <input id="cvv" name="cvv"></label>
  <label>Front <input id="front" name="card_number"></label>
  <label data-dddk-skip>Skipped <input id="skipped"></label>
  <label>Fixed <input id="fixed" readonly></label>
  <label>Nested <input id="nested"></label>
</div>
<label>Review <textarea id="review" data-dddk-edit="public"></textarea></label>
<dialog><textarea id="modal" data-dddk-edit aria-label="Modal"></textarea></dialog>
{% dddk_inline %}{% dddk_inline agent="public" %}"""


class PostForm(forms.Form):
    title = forms.CharField(widget=InlineAgentInput)
    body = forms.CharField(widget=InlineAgentTextarea({"rows": 3}))


def build_view(body, **context):
    source = PAGE_TEMPLATE.replace("BODY", body)
    return lambda request: HttpResponse(Template(source).render(RequestContext(request, context)))


def render_with_strict_csp(request):
    request.csp_nonce = "n0nce"
    response = build_view(FIELDS_HTML)(request)
    response["Content-Security-Policy"] = (
        "default-src 'self'; script-src 'nonce-n0nce'; style-src 'nonce-n0nce'"
    )
    return response


class ProductAdmin(InlineAgentMixin, admin.ModelAdmin):
    inline_agent_fields = ["title"]


shop_admin = admin.AdminSite(name="shop_admin")
shop_admin.register(Product, ProductAdmin)

urlpatterns = [
    path("write/", build_view(FIELDS_HTML)),
    path("write/chat/", build_view(FIELDS_HTML + "{% dddk_widget %}")),
    path("write/strict/", render_with_strict_csp),
    path("write/form/", build_view("{{ form }}", form=PostForm())),
    path("shop-admin/", shop_admin.urls),
    *urls.urlpatterns,
]
