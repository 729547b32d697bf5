from dddk_django import InlineAgent

editor = InlineAgent(audience="users")
