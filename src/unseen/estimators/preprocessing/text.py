"""Detection of free text among string columns, and its TF-IDF encoding."""

import polars as pl
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

_MIN_MEAN_WORD_COUNT = 2.5
_MIN_DISTINCT_VALUES = 30
_WORD_PATTERN = r"\S*\p{L}\S*"
_MAX_TERMS = 50_000
# Longer documents have enough words, and their character n-grams would dominate the fit time.
_MAX_MEAN_LENGTH_FOR_CHARACTERS = 60


def is_free_text(column: pl.Series) -> bool:
    """Return whether `column` has many distinct strings of several words each."""
    if column.dtype != pl.String:
        return False
    values = column.drop_nulls().unique()
    if len(values) < _MIN_DISTINCT_VALUES:
        return False
    word_counts = values.str.count_matches(_WORD_PATTERN).to_numpy()
    return bool(word_counts.mean() >= _MIN_MEAN_WORD_COUNT)


class NgramEncoder:
    """TF-IDF of words and word pairs and, for short strings, of character n-grams."""

    def fit_transform(self, column: pl.Series) -> sparse.csr_array:
        """Learn the vocabulary of `column`, and return shape (n_rows, n_terms)."""
        documents = column.fill_null("")
        analyzers = [("word", (1, 2))]
        if documents.str.len_chars().to_numpy().mean() <= _MAX_MEAN_LENGTH_FOR_CHARACTERS:
            analyzers.append(("char_wb", (3, 4)))
        self.vectorizers_ = []
        blocks = [sparse.csr_array((len(column), 0))]
        for analyzer, ngram_range in analyzers:
            vectorizer = TfidfVectorizer(
                analyzer=analyzer,
                ngram_range=ngram_range,
                min_df=2,
                max_features=_MAX_TERMS,
                sublinear_tf=True,
            )
            try:
                blocks.append(vectorizer.fit_transform(documents.to_list()))
            except ValueError:  # No term occurs in two documents.
                continue
            self.vectorizers_.append(vectorizer)
        return sparse.csr_array(sparse.hstack(blocks))

    def transform(self, column: pl.Series) -> sparse.csr_array:
        """Return the TF-IDF of `column`. Unknown terms are ignored."""
        documents = column.cast(pl.String).fill_null("").to_list()
        blocks = [vectorizer.transform(documents) for vectorizer in self.vectorizers_]
        return sparse.csr_array(sparse.hstack([sparse.csr_array((len(column), 0)), *blocks]))
