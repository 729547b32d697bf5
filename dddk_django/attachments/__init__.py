"""Checks, stores and serves the images and PDFs of a conversation."""
