import pytest
from loopback_cluster import start_loopback_cluster


@pytest.fixture(scope="package")
def client():
    with start_loopback_cluster(worker_count=2) as client:
        yield client
