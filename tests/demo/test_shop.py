"""The shop's views, without the agent."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.demo.actions import (
    add_to_cart,
    check_out,
    click_button,
    expect_text,
    expect_visible,
    sign_in,
)

pytestmark = pytest.mark.xdist_group("demo")

PUBLIC_PATHS = [
    "/",
    "/products/g2/",
    "/help/",
    "/help/shipping/",
    "/cart/",
    "/orders/",
    "/orders/12345/",
]


async def test_public_pages_set_no_cookie_and_make_no_external_request(page, demo):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    for path in PUBLIC_PATHS:
        assert (await page.goto(path)).ok
    assert await page.context.cookies() == []
    assert [url for url in requested_urls if not url.startswith(demo.url)] == []


async def test_each_product_has_distinct_image(open_page):
    page = await open_page("/")
    image_urls = await page.locator(".tile img").evaluate_all(
        "images => Promise.all(images.map(image => image.decode().then(() => image.src)))"
    )
    assert len(set(image_urls)) == 20


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("  GRINDERS ", ["Burr grinder", "Hand grinder"]),
        ("ｋｅｔｔｌｅ", ["Gooseneck kettle"]),
        ("do you sell a french press?", ["French press"]),
        ("G2", ["Burr grinder"]),
        ("(*%_", []),
    ],
)
async def test_search_normalizes_query(open_page, query, titles):
    page = await open_page("/?category=grinders")
    await page.get_by_label("Search products").fill(query)
    await click_button(page, "Search")
    await expect_text(page.get_by_role("heading", level=1), "Results for")
    await expect(page.locator(".tile a")).to_have_text(titles)


async def test_guest_edits_cart_and_checks_out(open_page):
    page = await open_page("/")
    await page.get_by_role("link", name="House blend").click()
    await click_button(page, "Add to cart")
    await expect_text(page.get_by_role("heading", level=1), "Add this to your cart?")
    assert "Your cart is empty" in await (await page.request.get("/cart/")).text()
    await click_button(page, "Add to cart")
    await expect_text(page.locator("dd.sum"), "US$21")

    await page.get_by_label("Quantity of House blend").fill("4")
    await click_button(page, "Update House blend")
    await expect_text(page.locator("dd.sum"), "US$64")
    await page.goto("/products/g2/")
    await click_button(page, "Add to cart")
    await expect_text(page.locator("dd.sum"), "US$184")
    await click_button(page, "Remove Burr grinder")
    await expect_text(page.locator("dd.sum"), "US$64")

    number = await check_out(page)
    await expect_text(page.get_by_role("main"), "2 Example Street")
    other_guest_page = await open_page()
    assert (await other_guest_page.goto(f"/orders/{number}/")).status == 404
    await page.goto("/cart/")
    await expect_text(page.get_by_role("main"), "Your cart is empty")


async def test_sign_in_merges_guest_cart_and_orders(page):
    await add_to_cart(page, "g19")
    number = await check_out(page)
    await add_to_cart(page, "g20")
    await sign_in(page, "staff")
    await expect_visible(page.get_by_role("link", name=f"Order #{number}"))
    await page.goto("/cart/")
    await expect_text(page.get_by_role("main"), "Walnut tamper")


async def test_sample_order_hides_address_from_non_owner(open_page):
    page = await open_page("/orders/12345/")
    await expect_text(page.get_by_role("main"), "Shipped")
    await expect(page.get_by_role("main")).not_to_contain_text("Example Street")


async def test_out_of_stock_product_cannot_be_added(page):
    for path in ("/products/g16/", "/cart/add?sku=g16"):
        await page.goto(path)
        await expect_text(page.get_by_role("main"), "Out of stock")
        await expect(page.get_by_role("button", name="Add to cart")).to_have_count(0)


@pytest.mark.parametrize(("scheme", "width"), [("light", 360), ("dark", 360), ("light", 1280)])
async def test_pages_pass_axe_and_fit_viewport(open_page, scheme, width):
    page = await open_page(color_scheme=scheme, viewport={"width": width, "height": 740})
    await add_to_cart(page, "g3")
    for path in [*PUBLIC_PATHS, "/checkout/", "/sign-in/", "/gallery/"]:
        await page.goto(path)
        report = await Axe().run(page)
        assert report.response["violations"] == [], path
        assert await page.evaluate("document.documentElement.scrollWidth") <= width, path
