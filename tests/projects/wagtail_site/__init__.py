"""A Wagtail project with two sites. It runs in a subprocess: see `test_recipe.py`."""
