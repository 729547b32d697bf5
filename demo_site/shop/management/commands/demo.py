import socket
from typing import Any

from django.conf import settings
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser

from demo_site.shop.seed import PASSWORD

HOST = "127.0.0.1"
STARTUP_MESSAGE = """
  The demo shop:  {url}/
  Its admin:      {url}/admin/
  Customer:       customer / {password}
  Staff:          staff / {password}
  Model:          {model}
"""
FAKE_LLM_DESCRIPTION = (
    "a rule-based stand-in (for a real one set DDDK_MODEL, and OPENAI_API_KEY or OPENAI_BASE_URL)"
)


class Command(BaseCommand):
    help = "Migrate, seed and serve the demo shop on daphne."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("port", nargs="?", type=int, default=8000)

    def handle(self, *args: Any, port: int, **options: Any) -> None:
        # Fail early if `port` is in use, or the printed URL would belong to another process.
        try:
            socket.create_server((HOST, port)).close()
        except (OSError, OverflowError) as error:
            raise CommandError(
                f"Cannot listen on port {port}: {error}. Try scripts/demo 8001."
            ) from None
        call_command("migrate", verbosity=0)
        call_command("seed_demo")
        call_command("dddk_index", verbosity=0)
        model = settings.DEMO_MODEL.name or FAKE_LLM_DESCRIPTION
        self.stdout.write(
            STARTUP_MESSAGE.format(url=f"http://{HOST}:{port}", password=PASSWORD, model=model)
        )
        self.stdout.flush()
        call_command("runserver", f"{HOST}:{port}", use_reloader=False)
