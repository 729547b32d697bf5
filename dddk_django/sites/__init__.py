"""The site that a request or a conversation belongs to, in a project that serves several."""
