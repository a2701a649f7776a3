"""Hooks of mkdocs, which fit pages that are written for a git viewer to the site."""

import logging
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.pages import Page

log = logging.getLogger("mkdocs.hooks")  # A warning under this name fails a strict build.
# Plans are wide, and the theme would break a property's name in the middle.
_STYLE = "<style>.md-grid{max-width:76rem}.md-typeset td:first-child code{word-break:normal}</style>"


def on_page_markdown(markdown: str, *, page: Page, config: MkDocsConfig, **_: object) -> str:
    """A link that leaves docs/ becomes the file's path."""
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


def on_page_content(html: str, **_: object) -> str:
    """A git viewer needs a bar in a table's code to be escaped, and mkdocs would show the backslash."""
    return re.sub(r"<td>.*?</td>", lambda cell: cell[0].replace("\\|", "|"), html)


def on_post_page(html: str, **_: object) -> str:
    return html.replace("</head>", f"{_STYLE}</head>", 1)
