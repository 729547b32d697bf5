import pytest

# One xdist worker runs these tests, so that each browser starts once. Selenium triggers its own
# deprecation warning.
DRIVER_MARKS = [
    pytest.mark.xdist_group("web_driver"),
    pytest.mark.filterwarnings("ignore:setting remote_server_addr"),
]
