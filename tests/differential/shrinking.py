"""Reducing a story to a small one that still shows a difference."""

import copy

_ABSENT = object()


def shrink(story, still_differs, tries=200):
    """The smallest story found in at most `tries` calls of `still_differs`."""
    refused = []
    while True:
        before = story
        for edit in _edits(story):
            smaller = edit(story)
            if smaller == story or not smaller or smaller in refused:
                continue
            if (tries := tries - 1) < 0:
                return story
            if still_differs(smaller):
                story = smaller
            else:
                refused.append(smaller)
        if story == before:
            return story


def _edits(story):
    """Ways to make a story smaller, the boldest first. An edit of a request is made in every step that it fits."""
    for step in reversed(story):
        yield lambda story, step=step: [each for each in story if each is not step]
    places = {path: value for step in story for path, value in _walk(step.get("body", {}), ("body",))}
    # Outputs come first, and later resources before earlier ones, since nothing that is still read can go.
    backwards = reversed(places)
    for path in sorted(backwards, key=lambda path: (len(path), "outputs" not in path)):
        yield lambda story, path=path: [_put(step, path, _ABSENT) for step in story]
    for path, value in places.items():
        if len(path) > 4 and isinstance(value, dict | list) and path[-1] != "properties":
            for simpler in ("ash", *(inner for _, inner in _walk(value, ()) if isinstance(inner, dict))):
                yield lambda story, path=path, new=simpler: [_put(step, path, new) for step in story]


def _walk(value, path):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key), item
        yield from _walk(item, (*path, key))


def _put(step, path, new):
    """A copy of the step with `new` at the path, or the step itself if that would not make it shorter."""
    place = changed = copy.deepcopy(step)
    try:
        for key in path[:-1]:
            place = place[key]
        if new is _ABSENT:
            del place[path[-1]]
        elif len(str(new)) < len(str(place[path[-1]])):
            place[path[-1]] = new
    except (KeyError, IndexError, TypeError):
        return step
    return changed
