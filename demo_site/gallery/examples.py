"""One example of each piece kind, built with the public API."""

from django.templatetags.static import static
from django.urls import reverse
from django.utils.translation import gettext as _

from dddk_django import Piece, Surface
from dddk_django import pieces as p
from demo_site.support.pieces import ProductCard

type Examples = list[Piece | Surface]


def build_sections() -> dict[str, Examples]:
    return {
        _("Choices"): _build_choice_examples(),
        _("Content"): _build_content_examples(),
        _("Data"): _build_data_examples(),
        _("Inputs"): _build_input_examples(),
        _("Layout"): _build_layout_examples(),
        _("Feedback"): _build_feedback_examples(),
    }


def _build_choice_examples() -> Examples:
    gifts = [ProductCard(sku=sku) for sku in ("g1", "g2", "g3")]
    return [
        p.OptionGroup(label=_("Which gift?"), options=gifts),
        p.ChoiceList(label=_("How do you brew?"), options=[_("Filter"), _("Espresso"), _("Cold")]),
        p.Button(label=_("Order again"), variant="primary"),
    ]


def _build_content_examples() -> Examples:
    return [
        ProductCard(sku="g5"),
        p.Image(src=static("shop/hero.svg"), alt=_("A grinder, a dripper and a kettle")),
        p.Heading(text=_("This week's roast")),
        p.Text(text=_("Grind just before you brew: coffee loses its scent within minutes.")),
        p.Markdown(text=_("For **one cup**:\n\n1. Rinse the filter\n2. Pour *slowly*")),
        p.Code(text="water = coffee * 16.7", language="python"),
        p.Tag(text=_("Freshly roasted"), tone="success"),
        p.Link(text=_("Read the help articles"), href=reverse("shop:help")),
    ]


def _build_data_examples() -> Examples:
    steps = [
        {"title": _("Roasted")},
        {"title": _("Resting"), "status": "current"},
        {"title": _("At its best"), "status": "upcoming"},
    ]
    origins = [
        {"title": _("Ethiopia"), "description": _("Jasmine and peach"), "meta": "250 g"},
        {"title": _("Sumatra"), "description": _("Cedar and cocoa"), "meta": "250 g"},
    ]
    recipes = [[_("Pour-over"), "15 g", "250 g"], [_("French press"), "30 g", "500 g"]]
    return [
        p.Timeline(items=steps),
        p.Listing(items=origins),
        p.Table(columns=[_("Brewer"), _("Coffee"), _("Water")], rows=recipes),
        p.Metric(label=_("Cups from one bag"), value="22", change="+2", tone="success"),
    ]


def _build_input_examples() -> Examples:
    return [
        p.TextField(bind="email", label=_("Email"), format="email", required=True),
        p.NumberField(bind="bags", label=_("Bags"), min=1, max=20),
        p.TextArea(bind="message", label=_("Gift message")),
        p.Picker(bind="grind", label=_("Grind"), options=[_("Whole beans"), _("Fine")]),
        p.DatePicker(bind="day", label=_("Deliver on")),
        Surface(p.Slider(bind="roast", label=_("Roast"), min=1, max=5), {"roast": 3}),
        p.Checkbox(bind="wrap", label=_("Wrap it as a gift")),
        Surface(p.Switch(bind="repeat", label=_("Send it every month")), {"repeat": True}),
    ]


def _build_layout_examples() -> Examples:
    hot_recipe, cold_recipe = (
        p.Text(text=_("94 °C for three minutes.")),
        p.Text(text=_("Overnight, on ice.")),
    )
    metrics = [p.Metric(label=_("Coffee"), value="15 g"), p.Metric(label=_("Heat"), value="94°")]
    return [
        p.Card(title=_("Pour-over"), children=[hot_recipe]),
        p.Group(title=_("Two ways"), children=[hot_recipe, p.Divider(), cold_recipe]),
        p.Tabs(labels=[_("Hot"), _("Cold")], children=[hot_recipe, cold_recipe]),
        p.Divider(),
        p.Stack(children=[p.Tag(text=note) for note in (_("Cocoa"), _("Hazelnut"), _("Apple"))]),
        p.Grid(columns=2, children=metrics),
        p.Split(children=[ProductCard(sku="g1"), hot_recipe]),
    ]


def _build_feedback_examples() -> Examples:
    return [
        p.Spinner(label=_("Heating the water")),
        p.ProgressBar(label=_("Brewing"), value=60),
        p.EmptyState(title=_("No beans left"), description=_("Time for another bag.")),
        p.ErrorState(title=_("The carrier did not answer"), description=_("Try again later.")),
    ]
