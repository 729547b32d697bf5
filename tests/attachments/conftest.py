import pytest
from asgiref.sync import sync_to_async

from tests.attachments.samples import build_image, post_file


@pytest.fixture
def upload_file():
    """Upload a file as a `Visitor` of the live server, and return its handle."""

    @sync_to_async
    def upload_as_visitor(visitor, name="photo.jpg", data=None):
        response = post_file(visitor.client, data or build_image(), name, host="127.0.0.1")
        assert response.status_code == 201, response.content
        return response.json()["handle"]

    return upload_as_visitor
