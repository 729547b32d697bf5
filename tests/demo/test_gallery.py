import pytest

from dddk_django.pieces import BUILT_IN_KINDS
from tests.demo.actions import click_button, expect_text

pytestmark = pytest.mark.xdist_group("demo")


async def test_gallery_renders_every_built_in_kind(open_page):
    page = await open_page("/gallery/")
    rendered_kinds = await page.locator(".example > figcaption").all_text_contents()
    assert sorted(rendered_kinds) == sorted(BUILT_IN_KINDS)


@pytest.mark.parametrize(
    ("button", "placement", "text"),
    [
        ("Show a banner", "banner", "Shipping is free"),
        ("Show a toast", "toast", "A fresh batch"),
        ("Show a floating button", "fab", "Try our sampler"),
        ("Show an indicator", "indicator", "Roasting"),
    ],
)
async def test_view_pushes_surface_to_open_page(open_page, button, placement, text):
    page = await open_page("/gallery/")
    await click_button(page, button)
    await expect_text(page.locator(f"dddk-widget #{placement}"), text)
