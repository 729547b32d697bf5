"""The views that carry frames, and that deliver cookies to a browser with a WebSocket."""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse, JsonResponse
from pydantic import ValidationError

from dddk_django.connections.cookie_delivery import deliver_cookies
from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.transports.decorators import (
    build_text_response,
    keep_session_cookie,
    require_own_origin,
)
lazy from dddk_django.connections.cookie_handlers import build_cookies_frame
lazy from dddk_django.transports.http.exchange import ExchangeBody, HttpExchange


@require_own_origin
def exchange_frames(request: HttpRequest) -> HttpResponse:
    """Handle the frames in the request, and return those that the browser has not received."""
    try:
        exchange = HttpExchange(request, ExchangeBody.model_validate_json(request.body))
    except ValidationError as error:
        return build_text_response(f"The request body is not valid. {error}", status=400)
    response = JsonResponse(exchange.build_reply())
    if exchange.may_have_cookies:
        with suppress(*TRANSIENT_ERRORS):  # They stay stored, for a later response.
            deliver_cookies(request, response)
    keep_session_cookie(request)
    return response


@require_own_origin
def sync_cookies(request: HttpRequest) -> HttpResponse:
    """Set the stored cookies, and return the frame that updates a WebSocket's copy of them all."""
    deliver_cookies(request, response := HttpResponse(content_type="application/json"))
    response.content = build_cookies_frame(request, response.cookies).model_dump_json()
    keep_session_cookie(request)
    return response
