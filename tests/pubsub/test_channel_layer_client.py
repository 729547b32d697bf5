import pytest
from channels_redis.core import RedisChannelLayer
from channels_redis.pubsub import RedisPubSubChannelLayer

from dddk_django.pubsub.channel_layer_client import create_layer


@pytest.fixture
def configure_layer(settings):
    def set_backend(backend):
        config = {"prefix": "shop", "capacity": 5}
        settings.CHANNEL_LAYERS = {"default": {"BACKEND": backend, "CONFIG": config}}

    return set_backend


def test_core_layer_gets_per_process_options_and_the_host_layer_is_unchanged(
    configure_layer, settings
):
    configure_layer("channels_redis.core.RedisChannelLayer")
    layer = create_layer()
    assert isinstance(layer, RedisChannelLayer)
    assert (layer.capacity, layer.group_expiry, layer.brpop_timeout) == (1_000, 120, 2)
    assert layer.prefix == "shop"
    assert RedisChannelLayer.brpop_timeout != 2
    assert settings.CHANNEL_LAYERS["default"]["CONFIG"] == {"prefix": "shop", "capacity": 5}


async def test_pubsub_layer_gets_the_host_options(configure_layer):
    configure_layer("channels_redis.pubsub.RedisPubSubChannelLayer")
    layer = create_layer()
    assert type(layer) is RedisPubSubChannelLayer
    assert layer.prefix == "shop"
