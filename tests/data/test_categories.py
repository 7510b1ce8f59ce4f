import polars as pl

from unseen.data.categories import match_categories, unify_spellings


def test_unify_spellings_keeps_most_frequent_spelling():
    text = pl.Series(["TRUE", "True", "True", "1.0", "1", "1", "2.0", "a\u00a0b", None, "1.05"])
    expected = ["True", "True", "True", "1", "1", "1", "2.0", "a\u00a0b", None, "1.05"]
    assert unify_spellings(text).to_list() == expected
    assert unify_spellings(text.reverse()).to_list() == expected[::-1]


def test_match_categories_leaves_ambiguous_values_unchanged():
    text = pl.Series(["7", "007", "8", "1.10", None])
    assert match_categories(text, ["007", "07", "08", "1.1"]).to_list() == [
        "7",
        "007",
        "08",
        "1.10",
        None,
    ]
    assert match_categories(pl.Series(["Male", "AB"]), ["male", "ab", "Ab"]).to_list() == [
        "male",
        "AB",
    ]
