import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections, transaction


@pytest.fixture
def submit_to_thread(transactional_db):
    """Return a function that calls its argument on another connection, and returns a future."""

    def call_and_close(function):
        try:
            return function()
        finally:
            connections.close_all()

    with ThreadPoolExecutor(2) as executor:
        yield lambda function: executor.submit(call_and_close, function)


@pytest.fixture
def start_concurrent_write(submit_to_thread):
    """Return a function that runs `write` on another connection, which holds the lock briefly."""

    def start_write(write):
        lock_acquired = threading.Event()

        def write_and_hold_lock():
            with transaction.atomic():
                write()
                lock_acquired.set()
                time.sleep(0.1)

        future = submit_to_thread(write_and_hold_lock)
        assert lock_acquired.wait(20)
        return future

    return start_write
