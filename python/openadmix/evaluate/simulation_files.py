"""The files that hold a simulation."""

from openadmix.evaluate.simulation import Simulation
from openadmix.io.formats.bed_writing import PLINK_SUFFIXES, write_plink
from openadmix.io.results import ResultSet

SIMULATION_SUFFIXES = (*PLINK_SUFFIXES, ".true.Q", ".true.P")


def write_simulation(results: ResultSet, simulation: Simulation) -> None:
    write_plink(results, "", simulation.genotypes)
    results.write_matrix(".true.Q", simulation.q)
    results.write_matrix(".true.P", simulation.p)
