"""The shop's Django app."""
