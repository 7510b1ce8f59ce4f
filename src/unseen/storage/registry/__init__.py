"""The per-user test-set registry: each table's test rows, development rows and test evaluations."""
