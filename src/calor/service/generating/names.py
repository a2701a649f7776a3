"""Naming a generated template's resources and parameters after their objects."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count

from calor.service.generating.inventory import Entry

_LONGEST = 60
_YAML_WORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")


def slug(text: str) -> str:
    """Lower-case words joined by `_`. Latin letters lose their accents, and other scripts stay as they are."""
    parts = ((each, unicodedata.normalize("NFKD", each)[0]) for each in unicodedata.normalize("NFKC", text).casefold())
    plain = "".join(base if base.isascii() else letter for letter, base in parts)
    return "_".join(re.findall(r"[^\W_]+", plain))[:_LONGEST].rstrip("_")


def with_noun(name: str, noun: str) -> str:
    """A name that says what its object is, and that YAML takes for text."""
    if not name or name[0].isdigit():
        return f"{noun}_{name}".rstrip("_")
    return name if f"_{name}".endswith(f"_{noun}") else f"{name}_{noun}"


def unused(name: str, taken: Collection[str]) -> str:
    return name if name not in taken else next(each for n in count(2) if (each := f"{name}_{n}") not in taken)


def _noun(entry: Entry) -> str:
    return slug(entry.about.noun or re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", entry.type.name.rpartition("::")[2]))


def name_resources(entries: Sequence[Entry], by_id: Mapping[str, Entry], object_names: Mapping[str, str]) -> None:
    """Give each entry its `name`. Objects of several types that share a name are told apart by their types."""
    namesakes, taken = defaultdict[str, list[Entry]](list), set[str]()
    for entry in entries:
        namesakes[slug(entry.about.name or "")].append(entry)
    nameless, wanted = namesakes.pop("", []), defaultdict[str, list[Entry]](list)
    for name, group in namesakes.items():
        is_clear = len({each.type.name for each in group}) == 1 and not (name[0].isdigit() or name in _YAML_WORDS)
        for entry in group:
            wanted[name if is_clear else with_noun(name, _noun(entry))].append(entry)
    taken.update(wanted)
    for name, (first, *others) in wanted.items():
        first.name = name
        for entry in others:
            entry.name = unused(name, taken)
            taken.add(entry.name)

    def derived(entry: Entry, asking: tuple[Entry, ...]) -> str:
        if not entry.name and entry not in asking:
            ids = entry.about.named_after
            others = (derived(by_id[id], (*asking, entry)) if id in by_id else object_names.get(id, "") for id in ids)
            entry.name = unused(with_noun(slug(" ".join(others)), _noun(entry)), taken)
            taken.add(entry.name)
        return entry.name

    for entry in nameless:
        derived(entry, ())
