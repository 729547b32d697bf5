"""A scripted model server on loopback, and builders for the streams of both APIs.

It runs in its own threads, so it serves sync code, any event loop and other processes.
"""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE_EVENT = "data: [DONE]\n\n"
DISCONNECT = sentinel("CUT")
"""A response part that drops the connection."""
HANG = sentinel("HANG")
"""A response part that blocks until the client disconnects."""


@dataclass
class FakeResponse:
    parts: object
    """One write each: a dict as an event, str and bytes verbatim. A `threading.Event` blocks."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class RecordedRequest:
    path: str
    headers: object
    body: dict
    client_port: int


def encode_part(part):
    if isinstance(part, dict):
        part = f"data: {json.dumps(part)}\n\n"
    return part.encode() if isinstance(part, str) else part


class EndpointHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = RecordedRequest(self.path, self.headers, body, self.client_address[1])
        server.requests.append(request)
        response = server.select_response(request)
        self.send_response(response.status)
        headers = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for part in response.parts:
            if part is DISCONNECT or part is HANG:
                self.close_connection = True
                if part is HANG:
                    self.rfile.read()
                return
            if isinstance(part, threading.Event):
                assert part.wait(30)
            elif data := encode_part(part):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")
        server.completed_responses.release()

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.disconnected.set()

    def log_message(self, *args):
        pass


class FakeEndpoint(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), EndpointHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.queued_responses = []
        self.requests = []
        self.completed_responses = threading.Semaphore(0)
        self.disconnected = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.002], daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()

    def select_response(self, request):
        queued = self.queued_responses
        return queued.pop(0) if len(queued) > 1 else queued[0]

    def queue_responses(self, *responses):
        """Queue one `FakeResponse` or list of parts per request. The last one repeats."""
        self.queued_responses = [
            item if isinstance(item, FakeResponse) else FakeResponse(item) for item in responses
        ]


def build_error_response(status, error, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return FakeResponse([json.dumps({"error": error})], status, headers)


def build_chunk(finish=None, **delta):
    envelope = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def build_call_chunk(index=None, id=None, name=None, arguments=None, **extra):
    def omit_none(**fields):
        return {key: value for key, value in fields.items() if value is not None}

    function = omit_none(name=name, arguments=arguments)
    return build_chunk(tool_calls=[omit_none(index=index, id=id, function=function, **extra)])


def build_chat_stream(*parts, finish="stop"):
    """Return a complete Chat Completions stream. A str in `parts` is a text delta."""
    chunks = [build_chunk(content=part) if isinstance(part, str) else part for part in parts]
    return [build_chunk(role="assistant", content=""), *chunks, build_chunk(finish), DONE_EVENT]


def build_message_item(text, id="msg_1", **extra):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    fields = {"id": id, "role": "assistant", "status": "completed", "content": content}
    return {"type": "message", **fields, **extra}


def build_call_item(call_id, name, arguments):
    fields = {"id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": arguments}
    return {"type": "function_call", **fields}


def build_reasoning_item(encrypted, id="rs_1"):
    return {"type": "reasoning", "id": id, "summary": [], "encrypted_content": encrypted}


def build_responses_stream(*items, status="completed", **fields):
    """Return a complete Responses stream whose output is `items`."""
    events = []
    for index, item in enumerate(items):
        position = {"item_id": item["id"], "output_index": index}
        if item["type"] == "message":
            initial_fields, text = {"content": []}, item["content"][0]["text"]
            delta = {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
        elif item["type"] == "function_call":
            initial_fields, text = {"arguments": ""}, item["arguments"]
            delta = {"type": "response.function_call_arguments.delta"}
        else:
            initial_fields, text = {"encrypted_content": "unfinished"}, "Hmm."
            delta = {"type": "response.reasoning_summary_text.delta", "summary_index": 0}
        events += [
            {
                "type": "response.output_item.added",
                "output_index": index,
                "item": item | initial_fields,
            },
            *(
                delta | position | {"delta": text[start : start + 4]}
                for start in range(0, len(text), 4)
            ),
            {"type": "response.output_item.done", "output_index": index, "item": item},
        ]
    usage = {
        "input_tokens": 40,
        "input_tokens_details": {"cached_tokens": 30, "cache_write_tokens": 0},
        "output_tokens": 9,
        "output_tokens_details": {"reasoning_tokens": 2},
        "total_tokens": 49,
    }
    response = {"id": "r1", "object": "response", "created_at": 1, "model": "m", "usage": usage}
    response |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    response |= {"status": status, "output": list(items), **fields}
    events.append({"type": f"response.{status}", "response": response})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]
