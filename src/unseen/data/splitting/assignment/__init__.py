"""Assignment of units to subsets when rows have no time order."""
