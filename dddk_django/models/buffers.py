"""Short-lived encrypted data that one process writes for a request that another one serves."""

from django.db import models

from dddk_django.models.routing import PrimaryManager


class TransportBuffer(models.Model):
    """See `connections.buffers`. Several rows may have one `key`."""

    key = models.CharField(max_length=64, db_index=True)
    ciphertext = models.TextField(blank=True)
    expires_at = models.DateTimeField()

    objects = PrimaryManager["TransportBuffer"]()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.key
