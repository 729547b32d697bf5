"""A django-oscar shop with the widget. It runs in a subprocess: see `server.py`."""
