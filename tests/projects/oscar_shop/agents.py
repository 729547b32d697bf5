from dddk_django import TaskAgent, WebAgent
from tests.projects.oscar_shop.recipe import shop_tools

web_agent = WebAgent(sitemap={"basket:summary": "The basket"}, reading_pace=None)
support = TaskAgent(
    system_prompt="Help.", tools=[web_agent.as_tool(), *shop_tools], allow_present=True
)
