"""Reads the manual's pages, and runs the examples in them. CONTRIBUTING.md has the conventions."""

import re
import runpy
import shlex
import textwrap
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest
from commands import run_command
from scenarios import ROOT

from bm_sensors.simulation import InputError, Simulation

PAGES = [
    *(ROOT / name for name in ("README.md", "CONTRIBUTING.md") if (ROOT / name).exists()),
    *sorted((ROOT / "docs").rglob("*.md")),
]
STEPPED_SECONDS = 0.2

_FENCE = re.compile(
    r"^(?: *<!-- test: (?P<directive>[^\n]*?) -->\n+)?"
    r"(?P<indent> *)```(?P<language>\w*)[^\n]*\n(?P<text>.*?)^(?P=indent)```$",
    re.MULTILINE | re.DOTALL,
)
_FILE_LINE = re.compile(r"(?:#|<!--) file: (\S+)[^\n]*\n")
_DIRECTIVES = {
    "yaml": {"warns", "refused"},
    "python": {"warns", "live"},
    "sh": {"run", "fails"},
}
_LANGUAGES = {"yaml", "python", "sh", "text", "xml", "toml", "json", "cmake"}


@dataclass(frozen=True)
class Block:
    """A fenced block, with the `<!-- test: DIRECTIVE ARGUMENT -->` comment above it, if any."""

    place: str
    language: str
    text: str
    directive: str
    argument: str

    @property
    def file_name(self):
        """The name that a first line `# file: NAME` gives, or None."""
        match = _FILE_LINE.match(self.text)
        return match[1] if match else None

    @property
    def is_scenario(self):
        """Whether this is a whole scenario, and not a fragment or another kind of YAML file."""
        keys = set(re.findall(r"^(\w+):", self.text, re.MULTILINE))
        has_content = bool(keys & {"entities", "sensors", "world"})
        return self.language == "yaml" and "version" in keys and has_content

    @property
    def is_run(self):
        """Whether a test runs the block itself, as opposed to writing or only showing it."""
        return self.is_scenario or self.language == "python" or self.directive == "run"


def page_name(page):
    """The page's path as a test's id."""
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def prose(page):
    """The page without its fenced blocks."""
    return _FENCE.sub("", page.read_text(encoding="utf-8"))


def blocks(page):
    """The page's fenced blocks, in order."""
    source = page.read_text(encoding="utf-8")
    found = []
    for match in _FENCE.finditer(source):
        line = source.count("\n", 0, match.start("language")) + 1
        directive, _, argument = (match["directive"] or "").partition(" ")
        text = textwrap.dedent(match["text"])
        place = f"{page_name(page)}:{line}"
        found.append(Block(place, match["language"], text, directive, argument))
    return found


def command_lines(block):
    """The arguments of each `bm-sensors` command in a shell block."""
    found = []
    for line in block.text.replace("\\\n", " ").splitlines():
        if "bm-sensors" not in line:
            continue
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        arguments = None
        for word in lexer:
            if word and set(word) <= set(lexer.punctuation_chars):
                arguments = None
            elif arguments is not None:
                arguments.append(word)
            elif Path(word).name == "bm-sensors":
                arguments = []
                found.append(arguments)
    return found


def check_nothing_escapes(page_blocks):
    """Fail if a YAML block or a named file is neither run nor used by something that is."""
    used = [block for block in page_blocks if block.is_run]
    for user in used:  # which grows, as a file may name another
        for block in page_blocks:
            if block.file_name and block not in used and Path(block.file_name).stem in user.text:
                used.append(block)
    for block in page_blocks:
        assert block.language in _LANGUAGES, f"{block.place}: use one of {sorted(_LANGUAGES)}"
        known = {"", *_DIRECTIVES.get(block.language, ())}
        assert block.directive in known, f"{block.place}: unknown directive {block.directive}"
        if block.language == "yaml":
            assert block in used, (
                f"{block.place}: neither a whole scenario, nor a file that a tested block names"
            )


def prepare_folder(folder):
    """Make `folder` look like the top of a clone."""
    for name in ("config", "examples"):
        (folder / name).symlink_to(ROOT / name)


def write_file(block, folder):
    """Write the block to the file that it names, or else to one named for its language."""
    path = folder / (block.file_name or f"example.{block.language}")
    assert folder.resolve() in path.resolve().parents, f"{block.place}: writes into the repository"
    text = block.text
    if block.file_name and block.language not in ("yaml", "python", "toml"):
        text = text.partition("\n")[2]  # these formats cannot begin with such a comment
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def run_block(block, folder):
    """Write and run one block that needs no ROS, with `folder` as the working directory."""
    path = write_file(block, folder)
    if block.directive == "live" or not block.is_run:
        return
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        if block.language == "sh":
            _run_commands(block, folder)
        elif block.language == "python":
            runpy.run_path(str(path), run_name="__main__")
        elif block.directive == "refused":
            with pytest.raises(InputError, match=re.escape(block.argument) or None):
                _step_briefly(path)
        else:
            _step_briefly(path)
    messages = [str(warning.message) for warning in caught if warning.category is UserWarning]
    if block.directive == "warns":
        assert any(block.argument in message for message in messages), (block.place, messages)
    else:
        assert not messages, f"{block.place} warns"


def _step_briefly(path):
    simulation = Simulation(path, threads=1)
    while simulation.time < STEPPED_SECONDS and not simulation.finished:
        simulation.step()


def _run_commands(block, folder):
    status = int(block.argument or 0)
    *earlier, last = command_lines(block)
    for arguments in earlier:
        done = run_command(arguments, folder)
        assert done.returncode == 0, done.stdout + done.stderr
    done = run_command(last, folder)
    assert done.returncode == status, done.stdout + done.stderr
