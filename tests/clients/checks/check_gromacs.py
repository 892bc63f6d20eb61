"""GROMACS's energies for a box of water against those of its CPU code, and its time for a step."""

import re
import subprocess
import sys
from pathlib import Path

TOLERANCE = 1e-4
STEPS = 200
TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
COULOMB = {"reaction-field": "Reaction-Field", "pme": "PME"}
DEVICE_WORK = {"reaction-field": [], "pme": ["-pme", "gpu"]}


def main(case: str, home: Path) -> None:
    def gmx(*arguments: str) -> None:
        subprocess.run([home / "env/bin.AVX2_256/gmx", "-quiet", *arguments], check=True)

    def simulate(name: str, *options: str) -> tuple[float, float]:
        """The potential energy at the start, and the speed of the second half."""
        gmx("mdrun", "-s", "topol.tpr", "-deffnm", name, "-notunepme", "-resethway", *options)
        log = Path(f"{name}.log").read_text()
        energies = log.partition("Energies (kJ/mol)")[2]
        names, values = re.findall(r"^(.* Potential.*)\n(.*)$", energies, re.MULTILINE)[0]
        end = names.index("Potential") + len("Potential")
        speed = re.findall(r"^Performance: +(\S+)", log, re.MULTILINE)[0]
        return float(values[:end].split()[-1]), float(speed)

    Path("topol.top").write_text(TOPOLOGY)
    settings = {"nsteps": STEPS, "dt": 0.001, "coulombtype": COULOMB[case], "nstlog": STEPS}
    Path("grompp.mdp").write_text("".join(f"{key} = {it}\n" for key, it in settings.items()))
    gmx("solvate", "-cs", "spc216", "-box", "2.5", "-o", "conf.gro", "-p", "topol.top")
    gmx("grompp", "-maxwarn", "2")
    expected, own = simulate("cpu", "-nb", "cpu")
    energy, ours = simulate("gpu", "-nb", "gpu", *DEVICE_WORK[case])
    error = abs(energy / expected - 1)
    if not error < TOLERANCE:
        sys.exit(f"the potential energy is {energy}, and {expected} on the CPU")
    print(f"result: energy within {error:.1e}, a step takes {own / ours:.1f} times that of -nb cpu")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
