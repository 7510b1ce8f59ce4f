"""Detection of identifiers, duplicates, groups and time order."""
