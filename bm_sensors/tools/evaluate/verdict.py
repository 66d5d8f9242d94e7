"""The outcome of an evaluation, for a terminal and as JUnit XML."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from bm_sensors.core.errors import file_error
from bm_sensors.core.outputs import header_contains, write_atomically
from bm_sensors.recording.layout import JUNIT_NAME
from bm_sensors.recording.testing.results import Check, Results

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")  # XML forbids most


@dataclass(frozen=True)
class Verdict:
    """The checks of an evaluation, and the name of the scenario file that was run."""

    scenario: str
    checks: list[Check]
    warnings: tuple[str, ...] = ()

    @property
    def failures(self) -> int:
        """The number of checks that failed."""
        return sum(not check.passed for check in self.checks)


def verdict_of_runs(results: Results) -> Verdict:
    """Return the checks of all a test's runs. One that did not run counts as a failed check."""
    checks = []
    for run in results.runs:
        prefix = "" if run.folder == "." else f"{run.folder}/"
        own = run.checks or [Check("run", "finished", False, "the test ended before it was judged")]
        checks += [replace(check, subject=prefix + check.subject) for check in own]
    return Verdict(results.scenario, checks)


def describe_check(check: Check) -> str:
    """Return one check as a line of text."""
    word = "pass" if check.passed else "FAIL"
    return _printable(f"{word}  {check.subject}: {check.name}: {check.finding}")


def describe(verdict: Verdict) -> str:
    """Return the verdict as text: a line for each check, and then the total."""
    lines = map(describe_check, verdict.checks)
    count = len(verdict.checks)
    failed = f"Failed {verdict.failures} of {count} checks."
    return "\n".join((*lines, failed if verdict.failures else f"Passed all {count} checks."))


def clear_junit(path: Path) -> None:
    """Delete an earlier verdict at `path`. Any other kind of file there is refused."""
    try:
        if not (path.is_file() and path.stat().st_size):
            return
        if not header_contains(path, b"<testsuite"):
            cause = "is not a JUnit file, so it will not be replaced; choose another with --junit"
            raise file_error(path, cause)
        path.resolve().unlink()
    except OSError as error:
        cause = f"cannot replace the JUnit file: {error.strerror}; choose another with --junit"
        raise file_error(path, cause) from None


def write_junit(verdict: Verdict, path: Path) -> None:
    """Write a test case for each check."""
    root, suite = _suite(verdict.scenario, len(verdict.checks), verdict.failures, errors=0)
    for check in verdict.checks:
        owner, finding = f"{Path(verdict.scenario).stem}.{check.subject}", _printable(check.finding)
        names = {"classname": _printable(owner), "name": _printable(check.name)}
        case = ElementTree.SubElement(suite, "testcase", names, time="0")
        if check.passed:
            ElementTree.SubElement(case, "system-out").text = finding
        else:
            ElementTree.SubElement(case, "failure", message=finding).text = finding
    _write(root, path)


def write_junit_error(cause: str, path: Path) -> None:
    """Write one test case with an error, for an evaluation that reached no verdict."""
    root, suite = _suite("evaluate", tests=1, failures=0, errors=1)
    case = ElementTree.SubElement(suite, "testcase", classname="run", name="evaluated", time="0")
    ElementTree.SubElement(case, "error", message=_printable(cause)).text = _printable(cause)
    _write(root, path)


def _suite(name: str, tests: int, failures: int, errors: int) -> tuple[Element, Element]:
    """The document's root, and its one suite."""
    counts = {"tests": str(tests), "failures": str(failures), "errors": str(errors)}
    root = Element("testsuites", counts, name=JUNIT_NAME)
    attributes = counts | {"name": _printable(name), "skipped": "0", "time": "0"}
    return root, ElementTree.SubElement(root, "testsuite", attributes)


def _write(root: Element, path: Path) -> None:
    ElementTree.indent(root)
    data = ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n"
    write_atomically(path, data)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)
