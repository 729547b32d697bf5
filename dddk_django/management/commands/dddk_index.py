from argparse import ArgumentParser
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import BaseCommand, CommandError

from dddk_django.conf import get_config
from dddk_django.errors import LLMError
from dddk_django.knowledge import embedding
from dddk_django.knowledge.base import get_index_spec
from dddk_django.knowledge.index_spec import IndexSpec
from dddk_django.knowledge.indexing import Indexer
from dddk_django.knowledge.storage import INCOMPLETE, store_signature
from dddk_django.management.progress import create_progress_bar


class Command(BaseCommand):
    help = (
        "Indexes the documents of each knowledge base that changed. Searches work meanwhile, and an"
        " interrupted run resumes."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("aliases", nargs="*", metavar="alias", help="The default is all.")
        parser.add_argument(
            "--rebuild", action="store_true", help="Also read and embed the unchanged documents."
        )

    def handle(self, *, aliases: list[str], rebuild: bool, verbosity: int, **options: Any) -> None:
        self._verbosity = verbosity
        try:
            specs = [get_index_spec(alias) for alias in aliases or get_config().knowledge]
        except ImproperlyConfigured as error:
            raise CommandError(error) from None
        if not specs:
            raise CommandError('DDDK["KNOWLEDGE"] lists no knowledge base.')
        if failures := [*self._update_index(spec, rebuild) for spec in specs]:
            raise CommandError("\n".join(failures))

    def _create_progress_bar(self, label: str, unit: str, total: int | None = None) -> Any:
        options = {"desc": label, "unit": f" {unit}", "total": total}
        return create_progress_bar(self.stderr, self._verbosity, **options)

    def _update_index(self, spec: IndexSpec, rebuild: bool) -> list[str]:
        """Return a message for each failure that leaves the index incomplete."""
        store_signature(spec.key, spec.compute_signature())  # Searches need not start a build.
        with self._create_progress_bar(spec.alias, "documents") as bar:
            report = Indexer(spec, rebuild=rebuild, on_progress=bar.update).update_sources()
        if report.failures:
            store_signature(spec.key, INCOMPLETE)
        for message in report.skipped:
            self.stderr.write(f"Skipped {message}", self.style.WARNING)
        failures = [f"{spec.alias}: could not read {message}" for message in report.failures]
        if self._verbosity:
            self.stdout.write(
                f"{spec.alias}: {report.indexed_count} indexed, {report.unchanged_count} unchanged,"
                f" {report.removed_count} removed, {len(report.skipped)} skipped."
            )
        if spec.embeddings:
            try:
                if ids := embedding.find_unembedded_ids(spec):
                    with self._create_progress_bar("Embedding", "passages", len(ids)) as bar:
                        embedding.embed_passages(spec, ids, bar.update)
                embedding.create_vector_index(spec)
            except LLMError as error:
                failures.append(
                    f"{spec.alias}: lexical search works, but embedding failed. Run the command"
                    f" again to resume. {error}"
                )
        return failures
