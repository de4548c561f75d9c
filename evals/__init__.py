"""The tasks. Each one only wires a dataset, solvers and a scorer together."""
