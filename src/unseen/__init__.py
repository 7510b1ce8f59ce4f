"""Which model should you use on a table, and how well will it do on data it has not seen?"""

from unseen._version import __version__
from unseen.exceptions import DecisionNeeded, UnseenError

# scikit-learn takes over a second to import, which `unseen --help` should not wait for.
lazy from unseen.api._audit import Audit, audit
lazy from unseen.api._auto_estimators import AutoClassifier, AutoRegressor
lazy from unseen.api._compare import Comparison, compare
lazy from unseen.api._diagnose import Diagnosis, diagnose
lazy from unseen.api._explore import explore
lazy from unseen.api._select import select
lazy from unseen.api._split import Parts, split
lazy from unseen.api._study import Study, load
lazy from unseen.storage.registry.entries import forget, looks

__all__ = [
    "Audit",
    "AutoClassifier",
    "AutoRegressor",
    "Comparison",
    "DecisionNeeded",
    "Diagnosis",
    "Parts",
    "Study",
    "UnseenError",
    "__version__",
    "audit",
    "compare",
    "diagnose",
    "explore",
    "forget",
    "load",
    "looks",
    "select",
    "split",
]
