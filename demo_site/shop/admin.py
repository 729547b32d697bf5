# Django's admin classes are generic only in its type stubs.
# mypy: disable-error-code="type-arg"
from django.contrib import admin
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from dddk_django import InlineAgentMixin
from demo_site.shop import models
from demo_site.support.order_admin import CustomerChatMixin

admin.site.site_header = admin.site.site_title = _("Slow Pour admin")


@admin.register(models.Category)
class CategoryAdmin(admin.ModelAdmin):
    prepopulated_fields = {"slug": ["name"]}


@admin.register(models.Product)
class ProductAdmin(InlineAgentMixin, admin.ModelAdmin):
    inline_agent_fields = ["title", "summary", "description"]
    list_display = ["render_thumbnail", "title", "sku", "category", "price", "in_stock"]
    list_display_links = ["title"]
    list_editable = ["price", "in_stock"]
    list_filter = ["category", "in_stock"]
    search_fields = ["sku", "title"]

    @admin.display(description=_("picture"))
    def render_thumbnail(self, product: models.Product) -> str:
        return format_html('<img src="{}" alt="" width="40" height="40">', product.picture_url)


@admin.register(models.Article)
class ArticleAdmin(InlineAgentMixin, admin.ModelAdmin):
    inline_agent_fields = ["title", "summary", "body"]
    list_display = ["title", "summary"]
    prepopulated_fields = {"slug": ["title"]}
    search_fields = ["title", "body"]


class OrderLineInline(admin.TabularInline):
    model = models.OrderLine
    extra = 0


class OrderEventInline(admin.TabularInline):
    model = models.OrderEvent
    extra = 0


@admin.register(models.Order)
class OrderAdmin(CustomerChatMixin, admin.ModelAdmin):
    inlines = [OrderLineInline, OrderEventInline]
    list_display = ["number", "customer", "status", "placed_at", "public_sample"]
    list_filter = ["status"]
    list_select_related = ["customer"]
    search_fields = ["number", "email"]


@admin.register(models.Refund)
class RefundAdmin(admin.ModelAdmin):
    list_display = ["__str__", "order", "amount", "created_at"]


@admin.register(models.ReturnRequest)
class ReturnRequestAdmin(admin.ModelAdmin):
    list_display = ["__str__", "item", "reason", "details", "photo", "created_at"]
    list_filter = ["reason"]
    list_select_related = ["item__order", "item__product"]
