"""A subset of a table's rows, read with the table's parsing metadata, has the same values."""

from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from unseen.data import read_table

# Thousands, thousandths and early days of the month: each could be parsed in two ways.
AMBIGUOUS_ROWS = st.lists(
    st.tuples(st.integers(1_000, 999_999), st.integers(1_000, 999_999), st.integers(0, 11)),
    min_size=1,
    max_size=3,
)
UNAMBIGUOUS_ROW = (1_234_567, 250, 25)


@given(
    AMBIGUOUS_ROWS,
    st.sampled_from(";\t|"),
    st.booleans(),
    st.sampled_from(["%d/%m/%Y", "%m-%d-%y"]),
)
def test_parsing_metadata_resolves_ambiguous_rows(
    text_writer, rows, delimiter, has_decimal_comma, date_format
):
    translation = str.maketrans(".,", ",.") if has_decimal_comma else {}
    lines = [delimiter.join("abc")]
    for integer, thousandths, day_offset in [*rows, UNAMBIGUOUS_ROW]:
        day = date(2023, 2, 1) + timedelta(day_offset)
        cells = [
            f"{integer:,}".translate(translation),
            f"{thousandths / 1000:.3f}".translate(translation),
            day.strftime(date_format),
        ]
        lines.append(delimiter.join(cells))
    table = read_table(text_writer("\n".join(lines), "full"))
    subset = read_table(
        text_writer("\n".join(lines[:-1]), "subset"),
        schema=table.schema,
        parsing_metadata=table.parsing_metadata,
    )
    assert subset.frame.rows() == table.frame.rows()[:-1]
    assert subset.frame["a"].to_list() == [row[0] for row in rows]
