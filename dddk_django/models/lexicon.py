"""The search indexes. `search.lexicon` and `search.event_index` fill and query them."""

from django.db import models

from dddk_django.models.routing import PrimaryManager


class Lexicon(models.Model):
    """The distinct words of one block of turns."""

    block = models.BigIntegerField(primary_key=True)
    words = models.TextField()

    objects = PrimaryManager["Lexicon"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.block)


class EventLexicon(models.Model):
    """The distinct normalized texts and option labels of one block of intent events."""

    block = models.BigIntegerField(primary_key=True)
    texts = models.TextField()
    labels = models.TextField()
    # For each line of `texts`, then of `labels`: a hexadecimal bit mask of the events that have it.
    masks = models.TextField()

    objects = PrimaryManager["EventLexicon"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.block)
