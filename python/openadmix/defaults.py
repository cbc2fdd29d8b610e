"""Defaults and limits that the command and the API share. Importing this costs nothing."""

SEED = 1
MAX_K = 128
# Q is then within about 2e-4 of the exact maximum.
TOL = 1e-9
MAX_SWEEPS = 1000
MAX_EM_SWEEPS = 20_000
SECANTS = 3
EPSILON = 0.1
MAX_RUNS = 1000
# The usual numbers of folds and of replicates are ADMIXTURE's.
FOLDS = 5
MAX_FOLDS = 100
REPLICATES = 200
MAX_REPLICATES = 100_000
PCS = 10
MAX_PCS = 200
LAMBDAS = 100
LASSO_FOLDS = 10
# docs/association-validation.md shows how many true and false SNPs this gives.
FDR = 0.025
LASSO_TOL = 1e-5
# That of the R package casebase. A penalised fit passes over its moments many times, and takes fewer.
RATIO = 100
PENALISED_RATIO = 20
SPLINE_DF = 3
CHECKPOINT_SECONDS = 60.0
RESTARTS = 10
SHUFFLES = 3
FST = 0.05
ALPHA = 0.2
