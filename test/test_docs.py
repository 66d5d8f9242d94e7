"""The manual's examples run, and its pages agree with the code and with one another."""

import ast
import re
import runpy
import shlex
import subprocess
import sys
from functools import cache
from importlib.machinery import SourceFileLoader
from types import CodeType

import pytest
import typer
from commands import COMMAND, TIMEOUT
from doc_pages import (
    PAGES,
    blocks,
    check_nothing_escapes,
    command_lines,
    page_name,
    prepare_folder,
    prose,
    run_block,
    write_file,
)
from scenarios import ROOT

from bm_sensors.cli.main import app

REQUIREMENTS = [f"SENSOR-{number:03}" for number in range(1, 40)]


@cache
def marks(path):
    """By test, the requirements that it or its module is marked with."""

    def named(nodes):
        found = set()
        for node in (n for top in nodes for n in ast.walk(top)):
            if isinstance(node, ast.Name):
                found |= aliases.get(node.id, set())
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".requirement"):
                found |= {argument.value for argument in node.args}
        return found

    body, aliases = ast.parse(path.read_text(encoding="utf-8")).body, {}
    for node in (n for n in body if isinstance(n, ast.Assign)):
        aliases[ast.unparse(node.targets[0])] = named([node.value])
    shared = aliases.get("pytestmark", set())
    tests = (n for n in body if isinstance(n, ast.FunctionDef) and n.name.startswith("test_"))
    return {test.name: shared | named(test.decorator_list) for test in tests}


def test_the_table_gives_each_requirement_a_test_that_is_marked_with_it():
    page = (ROOT / "docs" / "requirements.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (SENSOR-\d+) \|(.*)$", page, re.MULTILINE)
    assert [requirement for requirement, _ in rows] == REQUIREMENTS
    for requirement, row in rows:
        tests = re.findall(r"\[`(\w+)`\]\(\.\./(.+?)\)", row)
        assert tests, requirement
        for name, file in tests:
            assert requirement in marks(ROOT / file).get(name, ()), (requirement, name)


@pytest.mark.slow
def test_no_mark_names_an_unknown_requirement():
    found = [ids for path in (ROOT / "test").rglob("test_*.py") for ids in marks(path).values()]
    assert set().union(*found) == set(REQUIREMENTS)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)$", prose(target).lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{file}#{anchor}"


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=page_name)
def test_examples_run(page, tmp_path, monkeypatch):
    check_nothing_escapes(blocks(page))
    prepare_folder(tmp_path)
    monkeypatch.chdir(tmp_path)
    for block in blocks(page):
        print(f"Running {block.place}")
        run_block(block, tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=page_name)
def test_command_lines_use_real_commands_and_flags(page):
    commands = typer.main.get_command(app).commands
    for block in blocks(page):
        if block.language != "sh":
            continue
        for name, *arguments in command_lines(block):
            if name == "--help":
                continue
            assert name in commands, block.place
            known = {"--help"}
            for parameter in commands[name].params:
                known.update(parameter.opts, parameter.secondary_opts)
            if "--" in arguments:  # the rest is another program's
                arguments = arguments[: arguments.index("--")]
            flags = {word.partition("=")[0] for word in arguments if re.match(r"--?[a-z]", word)}
            assert flags <= known, block.place


@pytest.mark.live
@pytest.mark.parametrize(
    "block",
    [block for page in PAGES for block in blocks(page) if block.directive == "live"],
    ids=lambda block: block.place,
)
def test_examples_that_need_ros_run(block, client, tmp_path):
    """The directive's argument, if any, is for a `bm-sensors run` beside the example."""
    prepare_folder(tmp_path)
    if block.argument:
        command = shlex.join([*COMMAND, "run", *shlex.split(block.argument)])
        client.spawn("sh", "-c", f"cd {shlex.quote(str(tmp_path))} && exec {command}")
    script = write_file(block, tmp_path)
    subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=client.environment, timeout=TIMEOUT, check=True
    )


def test_the_command_reference_is_current():
    generator = runpy.run_path(str(ROOT / "tools" / "command_reference.py"))
    current = generator["PAGE"].read_text(encoding="utf-8")
    assert current == generator["page"](), "run: python tools/command_reference.py"


def test_the_index_lists_every_page():
    docs = ROOT / "docs"
    names = {page_name(page) for page in PAGES if docs in page.parents} - {"index.md"}
    assert names <= set(re.findall(r"\]\(([^)#]+)", prose(docs / "index.md")))


def test_the_pages_that_code_and_messages_name_exist():
    folders = ("bm_sensors", "benchmarks", "config", "examples", "launch", "msg", "srv", "tools")
    suffixes = {".py", ".j2", ".yaml", ".xacro", ".msg", ".srv", ".sh", ".md"}
    files = [
        path for name in folders for path in (ROOT / name).rglob("*") if path.suffix in suffixes
    ]
    missing = []
    for path in [*files, *(ROOT / "validation").glob("*.py"), ROOT / "Makefile", ROOT / "setup.py"]:
        for name in re.findall(r"\bdocs/[\w/]+\.md", path.read_text(encoding="utf-8")):
            if not (ROOT / name).exists():
                missing.append(f"{path.relative_to(ROOT)}: {name}")
    assert not missing


@pytest.mark.slow
def test_troubleshooting_quotes_messages_that_the_code_has():
    """File names and numbers vary, so a quote must hold one fixed piece of a message whole."""
    paths = (ROOT / "bm_sensors").rglob("*.py")
    constants = [SourceFileLoader("module", str(path)).get_code("module") for path in paths]
    for constant in constants:  # which grows
        if isinstance(constant, CodeType):
            constants += constant.co_consts
        elif isinstance(constant, tuple | frozenset):
            constants += constant
    pieces = {constant for constant in constants if isinstance(constant, str)}
    phrases = [piece for piece in pieces if len(piece) >= 16 and " " in piece]
    for block in blocks(ROOT / "docs" / "troubleshooting.md"):
        assert any(phrase in block.text for phrase in phrases), block.place
