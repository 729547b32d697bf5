"""What the built-in providers share: HTTP, stream decoding and adaptation to each server."""
