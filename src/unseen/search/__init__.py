"""Model search: which candidates are evaluated, which is selected, and its estimated error."""

from unseen.search.model_search import SearchConfig, SearchResult, Validator, run_search

__all__ = ["SearchConfig", "SearchResult", "Validator", "run_search"]
