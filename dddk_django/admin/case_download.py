"""The view behind "Save as a test case"."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from dddk_django.admin.base import ReadOnlyAdmin
lazy from dddk_django.evaluation.export import export_case


class CaseDownloadAdmin(ReadOnlyAdmin):
    def test_case_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        session = get_object_or_404(self.get_queryset(request), pk=pk)
        if (content := export_case(session)) is None:
            messages.error(request, _("This conversation has no message to the agent."))
            return redirect(self.reverse_url("agentsession_change", pk))
        disposition = content_disposition_header(True, f"conversation-{pk}.yaml")
        headers = {"Content-Disposition": disposition}
        return HttpResponse(
            content, content_type="application/yaml; charset=utf-8", headers=headers
        )
