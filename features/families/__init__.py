"""Feature families. Each is a function from `Signals` to columns, listed in `features.families.table`."""
