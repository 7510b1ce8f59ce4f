import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from message_codes import CREATED_MESSAGES

from unseen.messages import Message

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("UNSEEN_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def public_data():
    """The directory of public tables, which is kept beside the checkout rather than in it."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        if os.environ.get("UNSEEN_REQUIRE_PUBLIC_DATA"):
            pytest.fail(f"{directory} does not exist")
        pytest.skip("the public tables are not beside this checkout")
    return directory


@pytest.fixture(scope="session", autouse=True)
def record_messages():
    """Record every message for `message_codes.find_messages`."""
    create_message = Message.__new__

    def create_and_record(cls, code, /, **values):
        message = create_message(cls, code, **values)
        CREATED_MESSAGES.append(message)
        return message

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Message, "__new__", create_and_record)
        yield
