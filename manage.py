#!/usr/bin/env python
"""Django's command-line utility, for the demo shop."""

import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

if __name__ == "__main__":
    try:
        import_module(os.environ.setdefault("DJANGO_SETTINGS_MODULE", "demo_site.settings"))
    except ImproperlyConfigured as error:
        # Django would report "Unknown command" instead of this error.
        sys.exit(str(error))
    execute_from_command_line(sys.argv)
