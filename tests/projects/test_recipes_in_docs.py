"""The recipes in docs/hosts.md are the files that the real hosts run."""

import re
from pathlib import Path

import pytest

PROJECTS_DIRECTORY = Path(__file__).parent
RECIPE_PATHS = [
    "oscar_shop/recipe.py",
    "oscar_shop/templates/shop/product_card.html",
    "wagtail_site/recipe.py",
    "wagtail_site/templates/pages/page_card.html",
]


@pytest.mark.parametrize("path", RECIPE_PATHS)
def test_documented_recipe_is_the_tested_file(path):
    page = (PROJECTS_DIRECTORY.parents[1] / "docs/hosts.md").read_text()
    examples = re.findall(r"^```\w+ title=.*?\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert (PROJECTS_DIRECTORY / path).read_text() in examples
