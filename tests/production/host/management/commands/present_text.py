from django.core.management import BaseCommand

from dddk_django import AgentSession
from tests.production.host.models import Member


class Command(BaseCommand):
    help = "Present `text` in the session of the member called `name`, and exit immediately."
    requires_system_checks = []

    def add_arguments(self, parser):
        parser.add_argument("name")
        parser.add_argument("text")

    def handle(self, name, text, **options):
        session = AgentSession.objects.named("support", Member.objects.get(name=name))
        session.present({"root": {"kind": "Text", "text": text}})
