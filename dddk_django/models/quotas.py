"""Quota counters, which all processes share."""

from django.db import models

from dddk_django.models.routing import PrimaryManager


class QuotaCounter(models.Model):
    """A count for one quota and one period, both named by `key`."""

    key = models.CharField(max_length=200, primary_key=True)
    amount = models.BigIntegerField(default=0)
    expires_at = models.DateTimeField()

    objects = PrimaryManager["QuotaCounter"]()

    class Meta:
        db_table = "dddk_django_meter"
        default_permissions = ()

    def __str__(self) -> str:
        return self.key


class OpenSocket(models.Model):
    """A connection slot. Its process renews `expires_at`, so a dead process's slots expire."""

    owner = models.CharField(max_length=150, db_index=True)
    expires_at = models.DateTimeField()

    objects = PrimaryManager["OpenSocket"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.owner
