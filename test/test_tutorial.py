"""Follows docs/tutorial.md in a shell, and compares what the commands print with the page."""

import math
import os
import re
import shlex
import signal
import subprocess
from contextlib import suppress
from itertools import pairwise

import pytest
from commands import COMMAND, TIMEOUT, run_command
from doc_pages import blocks, command_lines, prepare_folder, write_file
from scenarios import ROOT

NUMBER = re.compile(r"(\d+\.\d+)")


def is_same_line(shown, printed):
    """Whether the lines are equal but for the last digits of decimals, which depend on the CPU."""
    shown_parts, printed_parts = NUMBER.split(shown), NUMBER.split(printed)
    if shown_parts[::2] != printed_parts[::2]:
        return False
    pairs = zip(shown_parts[1::2], printed_parts[1::2], strict=True)
    return all(math.isclose(float(a), float(b), rel_tol=0.05) for a, b in pairs)


def assert_printed(block, output):
    """Each line of the block, other than `...`, is in the output, in the same order."""
    printed = iter(output.splitlines())
    for shown in block.text.splitlines():
        if shown != "...":
            assert any(is_same_line(shown, line) for line in printed), (
                f"{shown}\nis not in\n{output}"
            )


def shell(script, folder, environment):
    """Run a script, end what it left in the background, and return its status and output."""
    log = folder / "shell.log"
    with log.open("w") as file:
        process = subprocess.Popen(
            ["sh", "-ec", script],
            cwd=folder,
            env=environment,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        return process.wait(TIMEOUT), log.read_text()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)


def follow(block, folder, environment):
    """Run a block, and return its status and output. Plain commands need no new interpreter."""
    lines = block.text.replace("\\\n", " ").splitlines()
    if not all(re.fullmatch(r"bm-sensors (?!run)[^&|;<>$]*", line) for line in lines):
        return shell(block.text, folder, environment)
    output = ""
    for arguments in command_lines(block):
        done = run_command(arguments, folder)
        output += done.stderr + done.stdout
        if done.returncode:
            break
    return done.returncode, output


@pytest.mark.live
def test_the_tutorial_prints_what_it_shows(client, tmp_path):
    prepare_folder(tmp_path)
    programs = tmp_path / "bin"
    programs.mkdir()
    for name, command in {"bm-sensors": COMMAND, "python": COMMAND[:1]}.items():
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (programs / name).chmod(0o755)
    environment = client.environment | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}

    installation, *steps = blocks(ROOT / "docs" / "tutorial.md")
    assert installation.text.startswith("make setup")
    for block, following in pairwise(steps):
        if block.file_name:
            write_file(block, tmp_path)
        elif block.language == "sh":
            status, output = follow(block, tmp_path, environment)
            assert status == (1 if block.directive == "fails" else 0), f"{block.place}\n{output}"
            if following.language == "text":
                assert_printed(following, output)
    assert steps[-1].language == "text"
