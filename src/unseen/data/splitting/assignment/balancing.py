"""Local search that balances subsets by exchanging a few units between two of them at a time."""

from functools import cache
from itertools import combinations, product
from math import comb

import numpy as np

from unseen._typing import BoolArray, IntArray
from unseen.data.splitting.assignment.strata import compute_row_strata, enumerate_within_runs
from unseen.data.splitting.assignment.stratified import count_subset_rows
from unseen.data.splitting.constraints import SplitConstraints
from unseen.data.splitting.deterministic_random import (
    EXCHANGE_POOL_STREAM,
    argsort_with_random_ties,
    derive_seed,
)

MAX_ATTEMPTS = 400
MAX_CANDIDATE_UNITS = 48  # From each subset, in one exchange.
MAX_COMBINATIONS = 128
MIN_POOL_SIZE = 4096
EXTREME_SUBSET_COUNT = 5
SIZE_WEIGHT = 4  # A 1% error in a subset's size costs as much as a 4% error in a stratum's count.


def balance_subsets(
    constraints: SplitConstraints,
    assignment: IntArray,
    quotas: IntArray,
    movable: BoolArray,
    seed: int,
) -> IntArray:
    """Exchange units between subsets to balance first the classes and then the sizes.

    Parameters
    ----------
    constraints : SplitConstraints
    assignment : ndarray of shape (n_units,)
        The subset of each unit.
    quotas : ndarray of shape (n_subsets,)
        The requested row count of each subset.
    movable : ndarray of shape (n_units,)
        The units that may change subset.
    seed : int

    Returns
    -------
    ndarray of shape (n_units,)
        The new subset of each unit.
    """
    subset_sizes = count_subset_rows(assignment, constraints.unit_sizes, len(quotas))
    if (subset_sizes == quotas).all() and constraints.unit_count == constraints.row_count:
        return assignment
    search = _ExchangeSearch(constraints, assignment, quotas, movable, seed)
    if search.has_classes:
        search.exchange_units(balance_sizes=False)
    search.exchange_units(balance_sizes=True)
    return search.assignment


class _ExchangeSearch:
    """The search state. A unit is a vector of its size and its row count in each stratum.

    The cost of a split is the squared distance of each subset's sum from its proportional sum. It
    is computed in integers, because a rounding difference between machines would change which
    exchange is selected.
    """

    def __init__(
        self,
        constraints: SplitConstraints,
        assignment: IntArray,
        quotas: IntArray,
        movable: BoolArray,
        seed: int,
    ) -> None:
        self.assignment = assignment.copy()
        self.has_classes = constraints.class_codes is not None
        self.active_subsets = np.flatnonzero(quotas)

        # An extra unit with no rows turns a swap into a one-way move.
        self.empty_unit = len(assignment)
        strata = compute_row_strata(constraints)
        stratum_count = int(strata.max()) + 1
        stratum_sizes = np.bincount(
            constraints.unit_codes * stratum_count + strata,
            minlength=(len(assignment) + 1) * stratum_count,
        ).reshape(-1, stratum_count)
        # Shape (n_units + 1, 1 + n_strata).
        self.unit_vectors = np.column_stack([np.append(constraints.unit_sizes, 0), stratum_sizes])
        # Shape (n_subsets, 1 + n_strata).
        self.sums = np.column_stack(
            [
                count_subset_rows(assignment, sizes[:-1], len(quotas))
                for sizes in self.unit_vectors.T
            ]
        )

        totals = self.sums.sum(axis=0)
        self.scale = max(2**22, constraints.row_count) // totals
        self.scale[0] *= SIZE_WEIGHT
        self.expected_sums = np.outer(quotas, totals) / constraints.row_count

        # The pool interleaves the strata; otherwise a rare class would seldom be a candidate.
        first_strata = (self.unit_vectors[:-1, 1:] > 0).argmax(axis=1)
        order = argsort_with_random_ties(first_strata, derive_seed(seed, EXCHANGE_POOL_STREAM))
        order = order[np.argsort(enumerate_within_runs(first_strata[order]), kind="stable")]
        pool_size = max(MIN_POOL_SIZE, MAX_CANDIDATE_UNITS * len(quotas))
        self.pool = order[movable[order]][:pool_size]

    def exchange_units(self, *, balance_sizes: bool) -> None:
        """Exchange until no unbalanced pair of subsets improves, or for `MAX_ATTEMPTS` attempts."""
        converged_pairs: set[tuple[int, int]] = set()
        attempt_count = 0
        while attempt_count < MAX_ATTEMPTS:
            for pair in self._find_unbalanced_pairs(balance_sizes):
                if pair in converged_pairs:
                    continue
                attempt_count += 1
                if self._try_exchange(*pair, balance_sizes):
                    converged_pairs = {
                        other for other in converged_pairs if set(other).isdisjoint(pair)
                    }
                    break
                converged_pairs.add(pair)
            else:
                return

    def _find_unbalanced_pairs(self, balance_sizes: bool) -> list[tuple[int, int]]:
        """Return the pairs that differ by more than a row in size or in a stratum, worst first."""
        excess = (self.sums - self.expected_sums)[self.active_subsets]
        columns = [0] if balance_sizes else range(1, excess.shape[1])
        ranked_pairs = []
        for column in columns:
            values = excess[:, column].tolist()
            order = np.argsort(values, kind="stable").tolist()
            for high, low in product(order[-EXTREME_SUBSET_COUNT:], order[:EXTREME_SUBSET_COUNT]):
                difference = values[high] - values[low]
                if difference > 1.001:
                    ranked_pairs.append((-difference * int(self.scale[column]), high, low))
        subsets = self.active_subsets.tolist()
        return [(subsets[high], subsets[low]) for _, high, low in sorted(ranked_pairs)]

    def _try_exchange(self, first: int, second: int, balance_sizes: bool) -> bool:
        """Apply the best allowed exchange between two subsets, and return whether there was one."""
        outgoing_units = self._list_candidate_moves(first)
        incoming_units = self._list_candidate_moves(second)
        outgoing = self.unit_vectors[outgoing_units].sum(axis=1)
        incoming = self.unit_vectors[incoming_units].sum(axis=1)
        first_excess = self.sums[first] - self.expected_sums[first]
        second_excess = self.sums[second] - self.expected_sums[second]
        excess = first_excess - second_excess
        gains = self._compute_gains(excess, outgoing, incoming)

        net_rows = outgoing[:, :1] - incoming[:, 0]
        allowed = (net_rows < self.sums[first, 0]) & (-net_rows < self.sums[second, 0])
        if balance_sizes:
            allowed &= net_rows * (excess[0] - net_rows) > 0
        else:
            allowed &= gains > 0
        if balance_sizes and self.has_classes:
            allowed &= self._find_class_preserving_exchanges(first, outgoing, incoming)
            allowed &= self._find_class_preserving_exchanges(second, incoming, outgoing).T
        if not allowed.any():
            return False

        best_index = np.where(allowed, gains, np.iinfo(np.int64).min).argmax()
        outgoing_index, incoming_index = divmod(int(best_index), len(incoming_units))
        self._move_units(outgoing_units[outgoing_index], second)
        self._move_units(incoming_units[incoming_index], first)
        net_vector = outgoing[outgoing_index] - incoming[incoming_index]
        self.sums[first] -= net_vector
        self.sums[second] += net_vector
        return True

    def _compute_gains(
        self, excess: np.ndarray, outgoing: IntArray, incoming: IntArray
    ) -> IntArray:
        """Return half the cost reduction of each exchange, shape (n_outgoing, n_incoming).

        Moving ``d = outgoing - incoming`` lowers the cost by ``2 d·(excess - d)``.
        """
        scaled_excess = np.rint(excess * self.scale).astype(np.int64)
        outgoing = outgoing * self.scale
        incoming = incoming * self.scale
        outgoing_terms = (outgoing * (scaled_excess - outgoing)).sum(axis=1)
        incoming_terms = (incoming * (scaled_excess + incoming)).sum(axis=1)
        return outgoing_terms[:, None] - incoming_terms + 2 * outgoing @ incoming.T

    def _move_units(self, units: IntArray, subset: int) -> None:
        self.assignment[units[units != self.empty_unit]] = subset

    def _find_class_preserving_exchanges(
        self, subset: int, outgoing: IntArray, incoming: IntArray
    ) -> BoolArray:
        """Return, for each exchange, whether `subset` keeps every class that it has now."""
        loses_all_rows = (outgoing == self.sums[subset]) & (outgoing > 0)
        return ~(loses_all_rows @ (incoming == 0).T)

    def _list_candidate_moves(self, subset: int) -> IntArray:
        """Return the unit sets that may leave `subset`, one per row, padded with the empty unit."""
        units = self.pool[self.assignment[self.pool] == subset][:MAX_CANDIDATE_UNITS]
        return np.append(units, self.empty_unit)[_list_small_combinations(len(units))]


@cache
def _list_small_combinations(count: int) -> IntArray:
    """Return the smallest subsets of ``range(count)``, padded with -1; all of them if few."""
    subsets: list[tuple[int, ...]] = [()]
    for size in range(1, count + 1):
        if len(subsets) + comb(count, size) > MAX_COMBINATIONS:
            break
        subsets += combinations(range(count), size)
    width = max(len(subsets[-1]), 1)
    return np.array([subset + (-1,) * (width - len(subset)) for subset in subsets])
