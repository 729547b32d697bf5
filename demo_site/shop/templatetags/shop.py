from django import template

from demo_site.shop.money import format_dollars

register = template.Library()
register.filter("dollars", format_dollars)
