"""Gets the next step of a run from the model."""

from dataclasses import replace
from functools import partial

from dddk_django.db.errors import TRANSIENT_ERRORS
from dddk_django.errors import ContextLengthExceeded
from dddk_django.llm import ModelRequest
from dddk_django.llm.base import join_sections
from dddk_django.models.turn_data import SupplementData, UserData
from dddk_django.quotas import check_token_budget, get_quota_owner
from dddk_django.runs.history.files import FileLoader
from dddk_django.runs.history.supplements import get_unanswered_text, supplement_sources
from dddk_django.runs.interfaces import PlannedStep, RunState
from dddk_django.runs.links import LinkPolicy, active_link_policy
from dddk_django.runs.model_call import ModelCall, resolve_system_prompt
from dddk_django.runs.request_builder import RequestBuilder
from dddk_django.runs.scope import RunScope
from dddk_django.runs.visitor_facts import describe_visitor

MAX_OVERFLOW_RETRIES = 5


class ModelStepRunner:
    def __init__(self, scope: RunScope) -> None:
        self._scope = scope
        self._file_loader = FileLoader(scope.executors)
        self.has_called_model = False
        self.hard_limit: int | None = None
        """The length of history that the model of the session's agent can read, if it is known."""

    async def run_step(self, state: RunState, correction: str = "") -> None:
        """Call the model and buffer its reply. `correction` ends the request, and is not stored."""
        scope = self._scope
        compaction = scope.write_buffer.compaction
        # A cut result names its turn number, which only a commit assigns.
        may_cut = compaction.result_length or compaction.message_length
        if may_cut or not scope.write_buffer.has_only_read_only_step(state):
            await scope.flush_writes()
        await self._check_token_budget()
        system_prompt = await resolve_system_prompt(scope.build_context(state), scope.executors)
        if grounding := state.invocation.agent.grounding:
            system_prompt = join_sections(system_prompt, grounding.get_instructions(state))
        supplements = await self._collect_supplements(state)
        # The report of a page action resumes a task, and its snapshot already describes the page.
        is_in_task = state.invocation.parent_call_id or (state.caller.page and state.steps)
        facts = "" if is_in_task else describe_visitor(state.caller, state.invocation.tools)
        builder = RequestBuilder(state, system_prompt, supplements, facts)
        request = builder.build_request()
        if builder.is_over_limit:
            await scope.flush_writes()
            request = builder.compact_request(request)
        for retry_count in range(MAX_OVERFLOW_RETRIES + 1):
            try:
                await self._stream_step(builder, request, correction)
                break
            except ContextLengthExceeded as error:
                can_retry = retry_count < MAX_OVERFLOW_RETRIES and not scope.progress.text
                if can_retry:
                    await scope.flush_writes()
                if not (shorter_request := can_retry and builder.shorten_request(error)):
                    raise
                request = shorter_request
        self.has_called_model = True
        if state.invocation.parent_call_id is None:
            self.hard_limit = builder.hard_limit

    async def _check_token_budget(self) -> None:
        scope = self._scope
        data = scope.write_buffer.turns[-1].typed_data
        if scope.caller.credentials and isinstance(data, UserData) and data.queued_turn is None:
            return  # The transaction that stored this message has just checked the budget.
        if owner := get_quota_owner(scope.session):
            check = partial(check_token_budget, owner, scope.write_buffer.uncharged_token_count)
            try:
                await scope.executors.run_query(check)
            except TRANSIENT_ERRORS:  # A commit waits for the database to recover.
                await scope.commit_changes(lambda change: check())

    async def _collect_supplements(self, state: RunState) -> list[SupplementData]:
        grounding = state.invocation.agent.grounding
        if not ((supplement_sources or grounding) and (text := get_unanswered_text(state.turns))):
            return []
        ctx, executors = self._scope.build_context(state), self._scope.executors
        supplements = [await source(ctx, text, executors) for source in supplement_sources.values()]
        if grounding:
            supplements.append(await grounding.build_supplement(self._scope, state, text))
        return [supplement for supplement in supplements if supplement]

    async def _stream_step(
        self, builder: RequestBuilder, request: ModelRequest, correction: str
    ) -> None:
        scope, state, progress = self._scope, builder.state, self._scope.progress
        agent, protocol = state.invocation.agent, state.invocation.agent.protocol
        cache_key = f"{scope.session.pk}:{scope.session.created_at.timestamp()}"
        request = replace(await self._file_loader.load_files(request), cache_key=cache_key)
        if (parser := state.caller.output_parser) and state.invocation.parent_call_id is None:
            text = join_sections(request.transient_text, correction)
            request = replace(request, output_schema=parser.schema, transient_text=text)
        model_call = ModelCall(agent, request, read_per_frame=progress.is_socket_only)
        scope.cancellation_token.raise_if_cancelled()
        progress.start_reply()
        prompt = join_sections(request.system, *(tool.description for tool in request.tools))
        progress.link_policy = LinkPolicy(prompt, state.turns, scope.session.host)
        active_link_policy.set(progress.link_policy)
        step = None
        try:
            on_delta = protocol.create_delta_handler(state, progress)
            if agent.grounding:
                on_delta = agent.grounding.wrap_delta_handler(state, on_delta)
            reply = await model_call.stream_reply(scope.cancellation_token, on_delta)
            step = protocol.parse_reply(state, reply)
            if agent.grounding:
                step = agent.grounding.finish_step(state, step, progress)
        finally:
            scope.write_buffer.buffer_usage(usage := model_call.get_usage())
            if step is None and progress.text:
                step = PlannedStep(progress.text, data={"partial": True})
            if step is not None:
                if builder.compaction:
                    scope.write_buffer.append_compaction(builder.compaction)
                supplements = [item.model_dump(exclude_none=True) for item in builder.supplements]
                data = {
                    "under": state.invocation.parent_call_id,
                    "supplements": supplements or None,
                }
                scope.append_step(step, llm=usage, **data)
