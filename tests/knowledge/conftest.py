import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import StringIO
from types import ModuleType

import pytest
from django.core.management import call_command

from dddk_django.knowledge import Document, KnowledgeBase, background, jobs

POLICIES = [
    Document("returns", "Returns", "You can return an opened grinder within 30 days.", "/returns/"),
    Document("shipping", "Shipping", "Parcels ship in two days. Good morning!", "/shipping/"),
    Document("warranty", "Warranty", "Kettles have a warranty. Quote order 10423 or error E1042."),
]
TOPICS = [("return", "refund"), ("ship", "deliver"), ("warrant", "broken")]


def wait_for_background_jobs():
    for worker in (background.build_worker, background.row_worker, background.embedding_worker):
        worker.wait_until_idle()


def run_index(*arguments):
    """Run `dddk_index`, and return what it printed."""
    output = StringIO()
    call_command("dddk_index", *arguments, stdout=output, stderr=output)
    return output.getvalue()


def find_ids(knowledge_base, query, **options):
    return [result.document_id for result in knowledge_base.search(query, **options)]


@pytest.fixture
def create_base(db, override_config, monkeypatch):
    """Return a function that lists a `KnowledgeBase` of its arguments under the alias "help"."""
    module = ModuleType("knowledge_under_test")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setattr(jobs, "_embedding_retry_times", {})
    monkeypatch.setattr(jobs, "_builds", {})
    monkeypatch.setattr("dddk_django.knowledge.base._matched_signatures", {})
    monkeypatch.setattr(jobs, "BUILD_WAIT_SECONDS", 60)

    def create_knowledge_base(*sources, **options):
        module.base = KnowledgeBase(sources=sources, **options)
        override_config(KNOWLEDGE={"help": f"{module.__name__}.base"})
        return module.base

    yield create_knowledge_base
    wait_for_background_jobs()


@pytest.fixture
def policies(create_base):
    return create_base(lambda: POLICIES)


class EmbeddingsHandler(BaseHTTPRequestHandler):
    """Embeds a text as the counts of the synonyms in `TOPICS`."""

    def do_POST(self):
        server = self.server
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        server.may_respond.wait()
        server.requests.append(texts)
        vectors = [[sum(map(t.lower().count, topic)) for topic in TOPICS] + [0.1] for t in texts]
        data = [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)]
        is_failing = len(server.requests) > server.success_count
        body = server.error_body if is_failing else json.dumps({"data": data[::-1]}).encode()
        self.send_response(server.error_status if is_failing else 200)
        self.send_header("Content-Length", str(len(body)))
        with suppress(ConnectionError):  # The client has timed out.
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def endpoint(settings, override_config):
    """The server of the alias "embeddings". It fails after `success_count` requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), EmbeddingsHandler) as server:
        server.requests, server.success_count = [], sys.maxsize
        server.error_status, server.error_body = 401, b"Wrong key secret-key-1"
        server.may_respond = threading.Event()
        server.may_respond.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        alias = {"MODEL": "topics", "BASE_URL": url, "API_KEY": "secret-key-1"}
        override_config(LLM={**settings.DDDK["LLM"], "embeddings": alias})
        yield server
        server.may_respond.set()
        wait_for_background_jobs()
        server.shutdown()
