"""`{% dddk_palette %}`, the Ctrl/Cmd+K palette. Its HTML is the same for every visitor."""

from django import template

from dddk_django.templatetags.dddk import get_csp_nonce
from dddk_django.templating import render_to_string
from dddk_django.widget.assets import DEFERRED_STYLESHEET, get_bundle

register = template.Library()


@register.simple_tag(takes_context=True)
def dddk_palette(context: template.Context) -> str:
    bundle = get_bundle()
    names = ["launcher.css", "panel.css", "pieces.css", DEFERRED_STYLESHEET, "palette.css"]
    values = {"script": bundle.get_url("palette.js"), "styles": bundle.get_stylesheet_urls(*names)}
    values["nonce"] = get_csp_nonce(context)
    return render_to_string("dddk_django/palette/tag.html", values)
