"""The search index of conversations."""
