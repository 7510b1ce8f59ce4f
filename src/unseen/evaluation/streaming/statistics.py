"""The sufficient statistics of every fold, from one pass over the table.

A cell is a set of rows with one validation fold and one loss block. A segment is a union of cells
that every fit either trains on or excludes as a whole.
"""

from collections import defaultdict
from dataclasses import astuple, dataclass, replace
from functools import reduce
from itertools import batched
from typing import Self

import numpy as np

from unseen._typing import BoolArray, FloatArray, IntArray
from unseen.data.streaming.partitions import Partition
from unseen.evaluation.streaming.passes import ArrayList, PassExecutor
from unseen.evaluation.streaming.scan import TrainingScan, find_constant_spans
from unseen.solvers.least_squares.basis import Basis
from unseen.solvers.least_squares.encoding import ColumnStatistics, merge_category_masks
from unseen.solvers.least_squares.polynomial import EncodedRows, PolynomialProblem
from unseen.solvers.least_squares.ridge import merge_triangular_factors


@dataclass(frozen=True)
class StatisticsRequest:
    """The input that every partition of a pass shares.

    Attributes
    ----------
    scan : TrainingScan
    basis : Basis
    offset : float
        Subtracted from the target, to avoid cancellation.
    has_cell_grams : bool
        Whether each cell gets a Gram matrix, or only each segment.
    """

    scan: TrainingScan
    basis: Basis
    offset: float
    has_cell_grams: bool

    @property
    def gram_indices(self) -> IntArray:
        """The index of the Gram matrix that each cell is added to."""
        segments = self.scan.fold_rule.cell_segments
        return np.arange(len(segments)) if self.has_cell_grams else segments

    def build_problem(self, rows: EncodedRows) -> PolynomialProblem:
        """Return the least-squares problem of `rows` in the shared basis."""
        return PolynomialProblem(rows, self.basis, self.offset)


@dataclass
class CellStatistics:
    """The mergeable statistics of one or more partitions.

    Attributes
    ----------
    subset_row_counts : ndarray of shape (3,)
        The numbers of unused, development and test rows.
    column_statistics : dict
        By segment. A segment with no rows is absent.
    target_sums : ndarray of shape (3, n_cells)
        The weighted sums of 1, of the target minus the offset, and of its square.
    grams : ndarray of shape (n_grams, basis.size + 1, basis.size + 1)
        Of the basis and the target. See `StatisticsRequest.gram_indices`.
    """

    subset_row_counts: IntArray
    column_statistics: dict[int, ColumnStatistics]
    target_sums: FloatArray
    grams: FloatArray

    @classmethod
    def from_arrays(cls, arrays: ArrayList) -> Self:
        """Invert `to_arrays`."""
        subset_row_counts, target_sums, grams, segments, *segment_arrays = arrays
        arrays_by_segment = batched(
            segment_arrays, len(segment_arrays) // len(segments), strict=True
        )
        column_statistics = dict(
            zip(segments.tolist(), map(_restore_column_statistics, arrays_by_segment), strict=True)
        )
        return cls(subset_row_counts, column_statistics, target_sums, grams)

    def to_arrays(self) -> ArrayList:
        """Flatten the statistics for the checkpoint."""
        segments = np.array(list(self.column_statistics))
        arrays = [self.subset_row_counts, self.target_sums, self.grams, segments]
        for statistics in self.column_statistics.values():
            *fields, category_frequencies = astuple(statistics)
            arrays += map(np.asarray, (*fields, *category_frequencies))
        return arrays

    def merge_in_place(self, other: CellStatistics) -> Self:
        """Add the statistics of `other`, and return `self`."""
        self.subset_row_counts += other.subset_row_counts
        self.target_sums += other.target_sums
        self.grams += other.grams
        for segment, statistics in other.column_statistics.items():
            if segment in self.column_statistics:
                statistics = ColumnStatistics.merge([self.column_statistics[segment], statistics])
            self.column_statistics[segment] = statistics
        return self


class StreamedStatistics:
    """Runs the statistics pass, and merges its results for any set of cells that a fit uses.

    The basis of `request` comes from a sample. If the table has categories, missing values or
    distinct values that the sample lacks, the pass runs again with a larger basis.
    """

    def __init__(self, passes: PassExecutor, request: StatisticsRequest):
        self.passes = passes
        self.request = request
        self._segment_factors: dict[int, FloatArray] = {}
        self.cell_statistics = self._run_statistics_pass()
        fit_statistics = list(map(self.merge_column_statistics, request.scan.fold_rule.fit_masks))
        required_basis = Basis.from_statistics(
            fit_statistics[-1],
            request.basis.cardinalities,
            request.basis.degree,
            merge_category_masks(fit_statistics),
        )
        if not _contains_basis(request.basis, required_basis):
            self.request = replace(request, basis=required_basis)
            self.cell_statistics = self._run_statistics_pass()

    def merge_column_statistics(self, cell_mask: BoolArray) -> ColumnStatistics:
        """Return the column statistics of the segments that `cell_mask` selects."""
        by_segment = self.cell_statistics.column_statistics
        return ColumnStatistics.merge(self._select_segments(by_segment, cell_mask))

    def sum_grams(self, cell_mask: BoolArray) -> FloatArray:
        """Return the Gram matrix of the cells that `cell_mask` selects."""
        gram_indices = np.unique(self.request.gram_indices[cell_mask])
        return self.cell_statistics.grams[gram_indices].sum(axis=0)

    def merge_factors(self, cell_mask: BoolArray) -> FloatArray:
        """Return the QR factor of the selected segments. The first call takes one more pass."""
        if not self._segment_factors:
            partition_factors = self.passes.map_partitions(
                "refining", _compute_partition_factors, self.request
            )
            for factors in partition_factors:
                for segment, factor in factors.items():
                    _accumulate_factor(self._segment_factors, segment, factor)
        return merge_triangular_factors(self._select_segments(self._segment_factors, cell_mask))

    def _select_segments[T](self, by_segment: dict[int, T], cell_mask: BoolArray) -> list[T]:
        segments = np.unique(self.request.scan.fold_rule.cell_segments[cell_mask]).tolist()
        return [by_segment[segment] for segment in segments if segment in by_segment]

    def _run_statistics_pass(self) -> CellStatistics:
        task = _compute_partition_statistics

        def compute_arrays() -> ArrayList:
            partition_statistics = self.passes.map_partitions("measuring", task, self.request)
            return reduce(CellStatistics.merge_in_place, partition_statistics).to_arrays()

        arrays = self.passes.run_cached(task, self.request, compute_arrays)
        return CellStatistics.from_arrays(arrays)


def _restore_column_statistics(arrays: tuple[np.ndarray, ...]) -> ColumnStatistics:
    row_count, counts, weights, sums, minimum, maximum, has_interior_value, *frequencies = arrays
    return ColumnStatistics(
        row_count=int(row_count),
        observed_counts=counts,
        observed_weights=weights,
        weighted_sums=sums,
        minimum=minimum,
        maximum=maximum,
        has_interior_value=has_interior_value,
        category_frequencies=tuple(frequencies),
    )


def _compute_partition_statistics(
    request: StatisticsRequest, partition: Partition
) -> CellStatistics:
    """Summarize one partition. O(n p^2)."""
    cell_segments = request.scan.fold_rule.cell_segments
    cell_count = len(cell_segments)
    gram_indices = request.gram_indices
    gram_size = request.basis.size + 1
    grams = np.zeros((gram_indices.max() + 1, gram_size, gram_size))
    subset_row_counts = np.zeros(3, dtype=np.int64)
    target_sums = np.zeros((3, cell_count))
    parts_by_segment = defaultdict(list)
    for batch in request.scan.iter_segments(partition, subset_row_counts):
        data = batch.data
        statistics = ColumnStatistics.from_arrays(data.X, data.sample_weight, data.cardinalities)
        parts_by_segment[int(cell_segments[batch.cells[0]])].append(statistics)
        weight = 1 if data.sample_weight is None else data.sample_weight
        target = data.y - request.offset
        for power, sums in enumerate(target_sums):
            sums += np.bincount(batch.cells, weight * target**power, cell_count)
        for chunk in batch.iter_chunks(gram_size, 1024):
            values = request.build_problem(chunk.data).build_weighted_rows(slice(None))
            row_gram_indices = gram_indices[chunk.cells]
            for span in find_constant_spans(row_gram_indices):
                grams[row_gram_indices[span.start]] += values[span].T @ values[span]
    column_statistics = {
        segment: ColumnStatistics.merge(parts) for segment, parts in parts_by_segment.items()
    }
    return CellStatistics(subset_row_counts, column_statistics, target_sums, grams)


def _compute_partition_factors(
    request: StatisticsRequest, partition: Partition
) -> dict[int, FloatArray]:
    """Return the QR factor of each segment of one partition. O(n p^2)."""
    factors: dict[int, FloatArray] = {}
    for batch in request.scan.iter_segments(partition):
        segment = int(request.scan.fold_rule.cell_segments[batch.cells[0]])
        factor = request.build_problem(batch.data).compute_factor(np.arange(len(batch.cells)))
        _accumulate_factor(factors, segment, factor)
    return factors


def _accumulate_factor(factors: dict[int, FloatArray], segment: int, factor: FloatArray) -> None:
    if segment in factors:
        factor = merge_triangular_factors([factors[segment], factor])
    factors[segment] = factor


def _contains_basis(basis: Basis, required: Basis) -> bool:
    """Return whether `basis` has every power and indicator of `required`."""
    if not basis.degree:
        return True
    mask_pairs = zip(required.category_masks, basis.category_masks, strict=True)
    return bool(
        (np.minimum(required.max_powers, basis.degree) <= basis.max_powers).all()
        and (required.has_missing <= basis.has_missing).all()
        and all((required_mask <= mask).all() for required_mask, mask in mask_pairs)
    )
