"""A fast `unseen.select`, for tests that do not depend on the selected model."""

import unseen

_DEFAULT_OPTIONS = {"target": "y", "models": ["polynomial"], "degrees": [1], "cv": 2}


def select_quickly(table, **options):
    return unseen.select(table, **_DEFAULT_OPTIONS | options)
