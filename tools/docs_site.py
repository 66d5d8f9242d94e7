"""MkDocs hooks that make the manual's site complete in itself.

The pages link to files elsewhere in the repository, such as `../msg/Sealed.msg`. Each such file
becomes a page under `repository/`, so the same link works on GitHub and in the site, and MkDocs
checks it like any other.
"""

import json
import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).absolute().parents[1]
ALWAYS_INCLUDED = ("CHANGELOG.md", "CONTRIBUTING.md")
LANGUAGES = {".py": "python", ".yaml": "yaml", ".toml": "toml", ".xml": "xml", ".xacro": "xml"}
NOT_SEARCHED = "---\nsearch: {exclude: true}\nhide: [toc]\n---\n"

# Fenced blocks are matched only so that what looks like a link inside one is passed over.
FENCE_OR_LINK = re.compile(r"```.*?```|\]\((?!\w+:)(?P<path>[^)#\s]+)", re.DOTALL)

# A page opened from disk may not load a worker from a file, but may make one from a string.
WORKER_SHIM = """if (location.protocol === "file:") {
  const source = URL.createObjectURL(new Blob([%s]));
  window.Worker = class extends Worker { constructor() { super(source); } };
}
"""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add a page for each linked file outside docs/, and point the links at those pages."""
    pending = [f"docs/{file.src_uri}" for file in files.documentation_pages()]
    pending += ALWAYS_INCLUDED
    done = set()
    while pending:
        path = pending.pop()
        if path in done:
            continue
        done.add(path)
        markdown, linked = _relink(_as_markdown(path), path)
        pending += linked
        file = files.get_file_from_path(_site_path(path))
        if file is None:
            files.append(File.generated(config, _site_path(path), content=markdown))
        else:
            file.content_string = markdown

    worker = next(file for file in files if re.search(r"workers/search\..*js$", file.src_uri))
    shim = WORKER_SHIM % json.dumps(worker.content_string)
    files.append(File.generated(config, "assets/iframe-worker.js", content=shim))
    return files


def _site_path(path: str) -> str:
    """Where a file of the repository is among the site's sources."""
    if path.startswith("docs/") and not path.endswith(".py"):
        return path.removeprefix("docs/")
    visible = re.sub(r"(^|/)\.", r"\1_", path)  # MkDocs leaves out hidden files
    return f"repository/{visible.removesuffix('.md')}.md"


def _as_markdown(path: str) -> str:
    """A page as it is, a folder as a list of its files, and any other file as a code block."""
    source = ROOT / path
    if source.suffix == ".md":
        return source.read_text(encoding="utf-8")
    if source.is_dir():
        names = sorted(entry.name for entry in source.iterdir() if _is_listed(entry))
        body = "\n".join(f"- [`{name}`]({source.name}/{name})" for name in names)
    else:
        language = LANGUAGES.get(source.suffix, "text")
        body = f"``````{language}\n{source.read_text(encoding='utf-8')}\n``````"
    return f"{NOT_SEARCHED}# `{path}`\n\n{body}\n"


def _is_listed(entry: Path) -> bool:
    """Whether a folder's page should link to this entry, which leaves out binary files."""
    if entry.is_dir():
        return not entry.name.startswith((".", "__")) and entry.suffix != ".egg-info"
    return b"\0" not in entry.read_bytes()


def _relink(markdown: str, path: str) -> tuple[str, list[str]]:
    """The text with its links as the site needs them, and the files outside docs/ that it names."""
    linked: list[str] = []
    if (ROOT / path).is_file() and not path.endswith(".md"):
        return markdown, linked

    def replace(match: re.Match[str]) -> str:
        if match["path"] is None:
            return match[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), match["path"]))
        if target.startswith("..") or not (ROOT / target).exists():
            return match[0]  # for MkDocs to report
        if _site_path(target).startswith("repository/"):
            linked.append(target)
        return "](" + posixpath.relpath(_site_path(target), posixpath.dirname(_site_path(path)))

    return FENCE_OR_LINK.sub(replace, markdown), linked
