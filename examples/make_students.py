"""Writes students.csv: simulated exam results, four for each of 100 students."""

from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(0)
student = np.repeat(np.arange(100), 4)
hours, sleep = rng.uniform(0.5, 7.5, 400), rng.normal(7, 1, 400)
course = rng.choice(["algebra", "biology", "history"], 400)
ability = rng.normal(0, 4, 100)[student]
score = 85 - 60 * np.exp(-hours / 2.2) + 2 * (sleep - 7) - 4 * (course == "algebra") + ability
table = {
    "student": [f"S{number + 1:03}" for number in student],
    "course": course,
    "hours": hours.round(1),
    "sleep": pl.Series(np.where(rng.random(400) < 0.05, np.nan, sleep.round(1))).fill_nan(None),
    "score": (score + rng.normal(0, 3, 400)).round(1),
}
pl.DataFrame(table).write_csv(Path(__file__).with_name("students.csv"))
