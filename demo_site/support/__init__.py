"""The shop's dddk_django integration: agents, tools, pieces and the palette's sitemap."""
