"""The scikit-learn estimators that selected models consist of.

Stored studies contain these class and parameter names. Renaming one needs a new study format and
a migration in `unseen.storage.migrations`.
"""

from unseen.estimators.additive import AdditiveRegressor
from unseen.estimators.boosting import BoostedClassifier, BoostedRegressor
from unseen.estimators.ensemble import BlendClassifier, BlendRegressor
from unseen.estimators.forest import ForestClassifier, ForestRegressor
from unseen.estimators.neighbors import NeighboursClassifier, NeighboursRegressor
from unseen.estimators.polynomial import Encoder, PolynomialRegression
from unseen.estimators.postprocessing import SoftSVC, Thresholded
from unseen.estimators.preprocessing.columns import Columns
from unseen.estimators.preprocessing.encoders import FeatureEncoder, SparseEncoder

__all__ = [
    "AdditiveRegressor",
    "BlendClassifier",
    "BlendRegressor",
    "BoostedClassifier",
    "BoostedRegressor",
    "Columns",
    "Encoder",
    "FeatureEncoder",
    "ForestClassifier",
    "ForestRegressor",
    "NeighboursClassifier",
    "NeighboursRegressor",
    "PolynomialRegression",
    "SoftSVC",
    "SparseEncoder",
    "Thresholded",
]
