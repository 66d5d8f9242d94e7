"""Checks that the caster gives the same bits with AVX2, SSE2 and NEON, on one thread and on three.

    sudo apt install g++-aarch64-linux-gnu qemu-user
    python validation/instruction_sets.py

It builds `instruction_sets.cpp` with the caster's source, for this x86-64 machine and for Arm, and
runs the second under qemu. It exits with 1 if any two hashes differ.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).absolute().parent
NATIVE = HERE.parent / "native"
SOURCES = [HERE / "instruction_sets.cpp", NATIVE / "caster/cast.cpp", NATIVE / "caster/tree.cpp"]
# As in native/CMakeLists.txt. A static program needs no Arm libraries to run.
FLAGS = ["-std=c++17", "-O3", "-ffp-contract=off", "-fno-math-errno", "-pthread", "-static"]
MACHINES = {"g++": [], "aarch64-linux-gnu-g++": ["qemu-aarch64"]}
SETS = {("g++", "8"): "avx2", ("g++", "4"): "sse2", ("aarch64-linux-gnu-g++", "4"): "neon"}


def results(compiler: str, emulator: list[str]) -> list[list[str]]:
    """Return rows of instruction set, threads, hits and hash."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "cast")
        subprocess.run([compiler, *FLAGS, "-I", NATIVE, *SOURCES, "-o", program], check=True)
        printed = subprocess.check_output([*emulator, program], text=True)
    rows = (line.split() for line in printed.splitlines())
    return [[SETS[compiler, lanes], *others] for lanes, *others in rows]


def main() -> None:
    for program in (*MACHINES, "qemu-aarch64"):
        if not shutil.which(program):
            sys.exit(
                f"{program} is not installed. Install g++, g++-aarch64-linux-gnu and qemu-user."
            )
    rows = [row for machine in MACHINES.items() for row in results(*machine)]
    for name, threads, hits, digest in rows:
        print(f"{name:6} threads: {threads}  hits: {hits}  hash: {digest}")
    if len({tuple(row[2:]) for row in rows}) > 1:
        sys.exit("The results differ.")
    print("All are the same.")


if __name__ == "__main__":
    main()
