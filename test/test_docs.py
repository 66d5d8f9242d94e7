"""The manual's examples run, and its pages agree with the code and with one another."""

import ast
import re

import pytest
import typer
from doc_pages import (
    PAGES,
    blocks,
    check_nothing_escapes,
    command_lines,
    page_name,
    prepare_folder,
    prose,
    run_block,
)
from scenarios import ROOT

from bm_sensors.cli.main import app

REQUIREMENTS = [f"SENSOR-{number:03}" for number in range(1, 40)]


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
            flags = {word.partition("=")[0] for word in arguments if re.match(r"--?[a-z]", word)}
            assert flags <= known, block.place
