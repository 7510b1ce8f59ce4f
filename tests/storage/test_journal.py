"""The journal returns complete entries or none, wherever it is truncated or corrupted."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unseen.storage.journal import Journal

HEADER_BYTES = 44


def make_key(number):
    return bytes([number]) * 32


@given(st.lists(st.binary(max_size=40), min_size=1, max_size=6), st.data(), st.booleans())
def test_journal_keeps_entries_before_corruption(tmp_path_factory, entries, data, is_truncated):
    path = tmp_path_factory.mktemp("journal") / "file"
    with closing(Journal(path)) as journal:
        for index, entry in enumerate(entries):
            journal.put(make_key(index), entry[:5], entry[5:])
        assert journal.get(make_key(0)) is None
    content = bytearray(path.read_bytes())
    offset = data.draw(st.integers(0, len(content) - 1))
    content[offset] ^= 1
    path.write_bytes(content[:offset] if is_truncated else content)

    with closing(Journal(path)) as journal:
        journal.put(make_key(99), b"later")
    with closing(Journal(path)) as journal:
        entry_end = 0
        for index, entry in enumerate(entries):
            entry_end += HEADER_BYTES + len(entry)
            assert journal.get(make_key(index)) == (entry if entry_end <= offset else None)
        assert journal.get(make_key(99)) == b"later"


def test_closed_journal_rejects_writes(tmp_path):
    journal = Journal(tmp_path / "file")
    journal.close()
    with pytest.raises(ValueError):
        journal.put(make_key(0), b"late")
    assert not (tmp_path / "file").exists()
