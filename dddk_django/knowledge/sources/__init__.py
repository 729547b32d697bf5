"""The sources of a knowledge base."""
