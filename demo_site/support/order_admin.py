# Django's admin classes are generic only in its type stubs.
# mypy: disable-error-code="type-arg"
"""Connects the admin's order pages to the customer's chat."""

from functools import partial
from typing import Any

from django.contrib import admin
from django.contrib.auth import get_user_model
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, JsonResponse
from django.utils.html import format_html_join
from django.utils.translation import gettext_lazy as _

from dddk_django import AgentSession, export_user_data
from demo_site.shop.models import Order

RECENT_MESSAGE_COUNT = 6


class CustomerChatMixin(admin.ModelAdmin):
    actions = ["export_support_data"]

    def has_chat_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("dddk_django.view_agentsession")

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["render_latest_chat"] if obj and self.has_chat_permission(request) else []

    def save_model(self, request: HttpRequest, obj: Order, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if change and obj.customer and "status" in form.changed_data:
            values = {"order": obj, "status": obj.get_status_display()}
            text = _("The status of your order %(order)s is now: %(status)s") % values
            session = AgentSession.objects.named("support", obj.customer)
            transaction.on_commit(partial(session.notify, text))

    @admin.display(description=_("latest chat"))
    def render_latest_chat(self, order: Order) -> str:
        sessions = AgentSession.objects.filter(user=order.customer_id, last_turn__gt=0)
        session = sessions.order_by("updated_at").last() if order.customer_id else None
        entries = session.get_transcript()[-RECENT_MESSAGE_COUNT:] if session else []
        return format_html_join("", "<p><b>{role}</b> {text}</p>", entries) or "-"

    @admin.action(description=_("Export the customers' support data"), permissions=["chat"])
    def export_support_data(self, request: HttpRequest, orders: QuerySet[Order]) -> JsonResponse:
        customers = get_user_model().objects.filter(pk__in=orders.values("customer"))
        data = {customer.get_username(): export_user_data(customer) for customer in customers}
        headers = {"Content-Disposition": 'attachment; filename="support-data.json"'}
        return JsonResponse(data, headers=headers, json_dumps_params={"indent": 2})
