"""The prices on an approval card, and their comparison with the server's."""

import random

from dddk_django.widget.assets import get_bundle
from tests.web_agent.scripted_model import build_action

BUTTON = "<button id=source>Buy</button>"
# Each case is a page's body and its expected rows.
CASES = [
    (f"<h1>Mug</h1><p><del>$40</del> <b>$</b>12<sup>50</sup></p>{BUTTON}", [["Mug", "$12.50"]]),
    (
        f"<div><h2>Mug</h2>22,00&nbsp;€</div><div><h2>Kanne</h2>1.200,00 €{BUTTON}</div>",
        [["Kanne", "1.200,00 €"]],
    ),
    (
        f"""<header>Basket total: £9</header><table><tr><td>Mug<td>2<td>£4<td>£8
        <tr><th><h3>Total</h3><td><h3>GBP 8.00</h3></table>{BUTTON}""",
        [["Mug 2", "£4\n£8"], ["Total", "GBP 8.00"]],
    ),
    (
        f"<div><label>Wrap +$3</label>Delivery: $5{BUTTON}</div><aside>合計 1,200円</aside>",
        [["Delivery", "$5"], ["合計", "1,200円"]],
    ),
    (
        f"""<p data-dddk-skip>Balance $900</p><p hidden>Old total $1</p>
        <p>Card 4111 1111 1111 1111 pays $7</p>{BUTTON}""",
        [["…", "$7"]],
    ),
    (f"<p>Mug $22</p><footer>{BUTTON}</footer>", []),
    (f"<p>TOP 10 of 2027, 3 left</p>{BUTTON}", []),
]


def generate_cart(generator):
    """Return a cart in a random layout and currency format, and its expected rows."""
    amount_format = generator.choice(["${}", "US$ {}", "{} €", "{} kr", "CHF {}", "NT${}", "{}元"])
    wrapper, line = generator.choice(
        [
            ("table", "<tr><td>{}</td><td>{}</td></tr>"),
            ("dl", "<dt>{}</dt><dd>{}</dd>"),
            ("ul", "<li><a href=#>{}</a> <span>{}</span></li>"),
            ("div", "<div><div><h3>{}</h3></div><div><p>{}</p></div></div>"),
        ]
    )
    labels = [
        *generator.sample(["Mug", "Kettle V60", "濾紙", "Crème"], generator.randint(1, 4)),
        "Sum",
    ]
    rows = [[label, amount_format.format(f"{generator.uniform(1, 9999):,.2f}")] for label in labels]
    return f"<{wrapper}>{''.join(line.format(*row) for row in rows)}</{wrapper}>{BUTTON}", rows


async def test_rows_name_the_prices_around_a_control(page, site):
    generator = random.Random(17)
    bodies, expected_rows = zip(
        *CASES, *(generate_cart(generator) for _ in range(100)), strict=True
    )
    await page.goto("/")
    rows = await page.evaluate(
        """async ([url, bodies]) => {
          const { getPriceRows } = await import(url);
          return bodies.map((body) => {
            document.body.innerHTML = body;
            return getPriceRows(document.getElementById("source"));
          });
        }""",
        [get_bundle().get_url("web_agent/price-rows.js"), bodies],
    )
    assert rows == list(expected_rows)


class RandomOfferPage:
    """A page whose recommended product has another price in each response."""

    def __init__(self):
        self.total, self.response_count = 27, 0

    def __str__(self):
        self.response_count += 1
        return f"""<p>Total ${self.total}</p><p>You may like ${100 + self.response_count}</p>
        <button data-dddk-safe
        onclick="fetch('/save/?fragment', {{method: 'POST'}})">Order</button>"""


async def test_held_request_is_asked_again_only_if_stable_prices_change(widget):
    await widget.open_page(shop_page := RandomOfferPage())
    shop_page.total = 49
    await widget.start_task(build_action("click", "Order"))
    card_text = " ".join((await widget.wait_for_approval()).split())
    assert "The site now has Total $49 Total $27" in card_text
    shop_page.total = 142
    await widget.answer_approval("Approve")
    card_text = await widget.wait_for_approval()
    assert "have changed" in card_text and "$142" in card_text and "$27" not in card_text
    assert widget.site.posted_bodies == []
    await widget.answer_approval("Approve")
    await widget.wait_for_task_end()
    assert len(widget.site.posted_bodies) == 1
