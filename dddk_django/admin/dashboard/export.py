"""Streams the events of a scope as CSV or JSON Lines, in constant memory."""

import csv
import json
import re
from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from io import StringIO
from itertools import chain
from typing import Any

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.db.models import Q
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from dddk_django.analytics.scope import ReportScope
from dddk_django.models import IntentEvent

FIELDS = ["id", "created_at", "kind", "session", "agent", "question", "answer", "via"]
FIELDS += ["latency_ms", "payload", "site"]
PAGE_SIZE = 2_000
# The prefixes that a spreadsheet evaluates as a formula. Some accept the full-width forms too.
_FORMULA_PREFIX = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


def _escape_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA_PREFIX.match(value) else value


def _serialize_csv(rows: list[Any]) -> str:
    writer = csv.writer(buffer := StringIO(), quoting=csv.QUOTE_ALL)
    for row in rows:
        row["payload"] = json.dumps(row["payload"], ensure_ascii=False)
        writer.writerow(map(_escape_formula, row.values()))
    return buffer.getvalue()


def _serialize_json_lines(rows: list[Any]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


_FORMATS = frozendict(
    # Without the byte order mark, Excel does not read the file as UTF-8.
    csv=("text/csv; charset=utf-8", f"\ufeff{','.join(FIELDS)}\r\n", _serialize_csv),
    jsonl=("application/jsonl", "", _serialize_json_lines),
)


def stream_events(request: HttpRequest, scope: ReportScope, format: str) -> StreamingHttpResponse:
    content_type, header, serialize = _FORMATS[format]
    # `time_range` is evaluated here, while the request's time zone is active.
    chunks = chain([header], map(serialize, _load_pages(scope.source_filter, *scope.time_range)))
    filename = f"intents-{scope.start}-to-{scope.end}.{format}"
    return StreamingHttpResponse(
        # Django buffers a sync iterator under ASGI, and an async iterator under WSGI.
        _iterate_async(chunks) if isinstance(request, ASGIRequest) else chunks,
        content_type=content_type,
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def _load_pages(source_filter: Q, start: datetime, end: datetime) -> Iterator[list[Any]]:
    """Paginate by key: an open cursor would block SQLite's writers until the download ends."""
    events = IntentEvent.objects.filter(source_filter, created_at__lt=end)
    remaining = events.filter(created_at__gte=start)
    while rows := list[Any](remaining.order_by("created_at", "pk").values(*FIELDS)[:PAGE_SIZE]):
        time, pk = rows[-1]["created_at"], rows[-1]["id"]
        remaining = events.filter(created_at__gte=time).exclude(created_at=time, pk__lte=pk)
        for row in rows:
            time = row["created_at"]
            row["created_at"] = (time.astimezone(end.tzinfo) if end.tzinfo else time).isoformat()
        yield rows


async def _iterate_async(chunks: Iterator[str]) -> AsyncIterator[str]:
    while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
        yield chunk
