"""OpenMM's forces on a box of water against its Reference platform, and its time for a step."""

import sys
import time
from typing import Any

import numpy as np
import openmm
from openmm import app, unit

TOLERANCE = 1e-4
# OpenMM uses a neighbour list from 3,000 atoms on.
BOX_NANOMETRES = {"water-without-list": 3.0, "water-with-list": 3.2, "pme": 3.0, "amoeba": 1.2}
STEPS = 20


def context(system: Any, positions: Any, platform: str) -> Any:
    integrator = openmm.VerletIntegrator(0.0005)
    made = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform))
    made.setPositions(positions)
    return made


def forces(simulation: Any) -> Any:
    return np.array(simulation.getState(getForces=True).getForces(asNumpy=True))


def seconds_for_a_step(simulation: Any) -> float:
    def run(steps: int) -> float:
        started = time.perf_counter()
        simulation.getIntegrator().step(steps)
        simulation.getState(getPositions=True)
        return (time.perf_counter() - started) / steps

    run(2)
    return min(run(STEPS) for _ in range(3))


def main(case: str) -> None:
    water = app.ForceField("amber14/tip3p.xml")
    box = app.Modeller(app.Topology(), [])
    box.addSolvent(water, boxSize=openmm.Vec3(1, 1, 1) * BOX_NANOMETRES[case] * unit.nanometer)
    if case == "amoeba":
        system = app.ForceField("amoeba2018.xml").createSystem(box.topology)
    else:
        method = app.PME if case == "pme" else app.CutoffPeriodic
        system = water.createSystem(box.topology, nonbondedMethod=method)
    ours = context(system, box.positions, "CUDA")
    expected = forces(context(system, box.positions, "Reference"))
    error = np.linalg.norm(forces(ours) - expected) / np.linalg.norm(expected)
    figures = f"{system.getNumParticles()} atoms, forces within {error:.1e}"
    if not error < TOLERANCE:
        sys.exit(f"only {figures}")
    if case != "amoeba":
        own = seconds_for_a_step(context(system, box.positions, "OpenCL"))
        figures += f", {own / seconds_for_a_step(ours):.2f} of the OpenCL platform's speed"
    print(f"result: {figures}")


if __name__ == "__main__":
    main(sys.argv[1])
