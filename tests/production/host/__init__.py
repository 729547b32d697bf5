"""A host project that runs as real server processes. Its users have UUID keys."""
