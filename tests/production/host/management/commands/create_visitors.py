from django.contrib.sessions.backends.db import SessionStore
from django.core.management import BaseCommand

from dddk_django.models.owners import VISITOR_KEY
from dddk_django.widget.ticket import Ticket


class Command(BaseCommand):
    help = "Print a ticket, then the session keys of `count` new anonymous visitors."
    requires_system_checks = []

    def add_arguments(self, parser):
        parser.add_argument("count", type=int)

    def handle(self, count, **options):
        self.stdout.write(Ticket("support", "support", "en", "UTC").to_signed_string())
        for index in range(count):
            session = SessionStore()
            session[VISITOR_KEY] = f"visitor{index}"
            session.create()
            self.stdout.write(session.session_key)
