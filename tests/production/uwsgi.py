"""Runs uWSGI with `python -m`. The pyuwsgi build needs no shared Python library."""

import sys

import pyuwsgi

pyuwsgi.run(sys.argv[1:])
