"""The answers that staff write, and the "try a question" page."""

from typing import Any
from urllib.parse import urlencode

from django import forms
from django.conf import settings
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from dddk_django.admin.site_access import get_allowed_sites, get_site_choices, restrict_to_sites
from dddk_django.conf import get_config
from dddk_django.context import AgentContext
from dddk_django.models import AgentSession
from dddk_django.models.knowledge import KnowledgeAnswer
from dddk_django.pieces.url_validation import build_link_attributes
from dddk_django.sites.resolution import resolve_site
lazy from dddk_django.knowledge.base import get_index_spec, prepare_search

ROW_COUNT = 10


def _build_choice_fields(request: HttpRequest, stored: Any = None) -> dict[str, forms.ChoiceField]:
    """Return the fields that select an index and a visitor. They accept `stored`'s values."""
    if (allowed_sites := get_allowed_sites(request)) is None:
        names = {"", resolve_site(request).name, *get_site_choices(request)}
    else:  # An answer for all sites would reach the visitors of other sites.
        names = set(allowed_sites) - {""}
    aliases = dict.fromkeys(get_config().knowledge)
    languages: dict[str, Any] = {"": _("All"), **dict(settings.LANGUAGES)}
    if stored:
        names.add(stored.site)
        aliases[stored.knowledge_base] = None
        languages.setdefault(stored.language, stored.language)
    sites = [(name, name or _("All")) for name in sorted(names)]
    return {
        "knowledge_base": forms.ChoiceField(
            label=_("Knowledge base"), choices=[(alias, alias) for alias in aliases]
        ),
        "language": forms.ChoiceField(label=_("Language"), choices=languages, required=False),
        "site": forms.ChoiceField(label=_("Site"), choices=sites, required="" not in names),
    }


class KnowledgeAnswerForm(forms.ModelForm):  # type: ignore[type-arg]
    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        if url and not (
            url.startswith(("/", "http://", "https://")) and build_link_attributes(url)
        ):
            raise forms.ValidationError(gettext("Enter a path such as /help/, or a whole URL."))
        return url


@admin.register(KnowledgeAnswer)
class KnowledgeAnswerAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    form = KnowledgeAnswerForm
    list_display = ["question", "knowledge_base", "site", "language", "is_published", "updated_at"]
    list_filter = ["is_published"]
    search_fields = ["question", "answer"]
    change_list_template = "dddk_django/admin/knowledge/change_list.html"

    def has_module_permission(self, request: HttpRequest) -> bool:
        return bool(get_config().knowledge) and super().has_module_permission(request)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return restrict_to_sites(request, super().get_queryset(request))

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any
    ) -> Any:
        kwargs["form"] = type("Form", (self.form,), _build_choice_fields(request, obj))
        return super().get_form(request, obj, change, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.try_question_view)
        return [path("try/", view, name="dddk_django_try_question"), *super().get_urls()]

    def try_question_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        fields = {"question": forms.CharField(label=_("Question"), max_length=1_000)}
        form_class = type("Form", (forms.Form,), fields | _build_choice_fields(request))
        sites = [name for name, _label in form_class.base_fields["site"].choices]  # type: ignore[attr-defined]
        site = resolve_site(request).name
        defaults = {"knowledge_base": next(iter(get_config().knowledge), "")}
        defaults["site"] = site if site in sites else next(iter(sites), "")
        data = defaults | request.GET.dict()
        form = form_class(data) if "question" in data else form_class(initial=data)
        context = {**self.admin_site.each_context(request), "opts": self.opts, "form": form}
        if form.is_valid():
            context |= _try_question(request, **form.cleaned_data)
        request.current_app, context["title"] = self.admin_site.name, _("Try a question")
        return TemplateResponse(request, "dddk_django/admin/knowledge/try.html", context)


def _try_question(
    request: HttpRequest, question: str, knowledge_base: str, language: str, site: str
) -> dict[str, Any]:
    """Search as the member of staff, who must not read what a queryset hides from them."""
    session, locale = AgentSession(site=site), language or settings.LANGUAGE_CODE
    ctx = AgentContext(user=request.user, request=request, agent_session=session, locale=locale)
    search = prepare_search(get_index_spec(knowledge_base), question, ctx)
    parameters = urlencode({"question": question[:255], "knowledge_base": knowledge_base})
    results = search.find_results(ROW_COUNT)
    return {"results": results, "has_topic": search.has_topic(), "add_query": parameters}
