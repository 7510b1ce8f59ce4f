"""The lesson and its exercise. The four names here are the worked solution, in plain Python."""

from unseen.lesson.solution import choose, mse, predict, split

__all__ = ["choose", "mse", "predict", "split"]
