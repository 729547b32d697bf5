"""A client's connection and its chat frames, on any transport."""
