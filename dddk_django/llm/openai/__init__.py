"""The Chat Completions and Responses APIs of OpenAI and of compatible servers."""
