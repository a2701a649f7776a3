"""A hook of mkdocs. A link that leaves docs/ works in a git viewer; on the site it becomes the file's path."""

import logging
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.pages import Page

log = logging.getLogger("mkdocs.hooks")  # A warning under this name fails a strict build.


def on_page_markdown(markdown: str, *, page: Page, config: MkDocsConfig, **_: object) -> str:
    docs = Path(config.docs_dir).resolve()

    def replacement(link: re.Match[str]) -> str:
        target = (docs / page.file.src_uri).parent.joinpath(link["path"]).resolve()
        if target.is_relative_to(docs):
            return link[0]
        if not (target.exists() and target.is_relative_to(docs.parent)):
            log.warning("%s links to %s, which is not in the repository", page.file.src_uri, link["path"])
            return link[0]
        path = target.relative_to(docs.parent).as_posix()
        return f"`{path}`" if link["text"].strip("`") == path else f"{link['text']} (`{path}` in the repository)"

    return re.sub(r"(?<!!)\[(?P<text>[^\[\]]+)\]\((?P<path>\.\./[^)#]*)[^)]*\)", replacement, markdown)
