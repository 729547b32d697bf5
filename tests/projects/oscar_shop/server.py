"""Run the shop in a subprocess. Importing this module does not import django-oscar."""

import os
import signal
import sys
from pathlib import Path

from tests.services import Service, find_free_port

CUSTOMER_EMAIL, CUSTOMER_PASSWORD = "customer@example.com", "secret"
# In GBP. The products get the primary keys 1, 2 and 3.
PRICES = frozendict({"Stoneware mug": "22.00", "Burr grinder": "120.00", "Paper filters": "6.50"})


class OscarServer(Service):
    stop_signal = signal.SIGKILL

    def __init__(self, directory):
        port = find_free_port()
        self.database_path = Path(directory, "db.sqlite3")
        env = os.environ | {
            "DJANGO_SETTINGS_MODULE": "tests.projects.oscar_shop.settings",
            "OSCAR_SHOP_DIRECTORY": str(directory),
        }
        command = [sys.executable, "-m", "tests.projects.oscar_shop", port]
        super().__init__(command, port, directory, env=env, cwd=Path(__file__).parents[3])
