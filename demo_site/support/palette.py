from django.utils.translation import gettext as _

from dddk_django import AgentContext


def get_sitemap(ctx: AgentContext) -> dict[str, str]:
    """Return the palette's page labels for `ctx.user`, by URL name."""
    admin_pages = {
        "admin:dddk_django_dashboard": _("Dashboard"),
        "admin:dddk_django_inbox": _("Inbox"),
    }
    account_pages = {} if ctx.user.is_authenticated else {"login": _("Sign in")}
    return {
        "shop:catalog": _("Shop"),
        "shop:cart": _("Cart"),
        "shop:orders": _("Orders"),
        "shop:help": _("Help"),
        "gallery": _("Gallery"),
        **account_pages,
        **(admin_pages if ctx.user.is_staff else {}),
    }
