"""Message templates by code, in one module for each area. See `rendering` for the syntax."""

from unseen.messages.catalog import (
    analysis,
    api,
    diagnosis,
    estimators,
    evaluation,
    export,
    feature_selection,
    holdout,
    leakage,
    lesson,
    reading,
    scores,
    search,
    splitting,
    storage,
    streaming,
    streaming_backend,
    workflow,
)
from unseen.messages.rendering import Template

AREAS = (
    analysis,
    api,
    diagnosis,
    estimators,
    evaluation,
    export,
    feature_selection,
    holdout,
    leakage,
    lesson,
    reading,
    scores,
    search,
    splitting,
    storage,
    streaming,
    streaming_backend,
    workflow,
)
TEMPLATES: dict[str, Template] = {
    code: template for area in AREAS for code, template in area.TEMPLATES.items()
}
