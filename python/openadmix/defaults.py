"""Defaults and limits that the command and the API share. Importing this costs nothing."""

SEED = 1
MAX_K = 128
TOL = 1e-9
MAX_SWEEPS = 1000
RESTARTS = 10
SHUFFLES = 3
FST = 0.05
ALPHA = 0.2
