"""An operation's progress as a tree that is folded to fit a screen."""

from __future__ import annotations

import enum
import itertools
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import field

from calor.classes import dataclass
from calor.cli.terminal import Line, Styled, padded, width
from calor.cli.views.stacks import remark
from calor.template.values import Json

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Phase(enum.IntEnum):
    """A resource's phase. If the screen is too small for all rows, lower values are shown first."""

    FAILED = 0
    RUNNING = 1
    STOPPED = 2
    WAITING = 3
    DONE = 4


@dataclass(eq=False)
class _Node:
    name: str
    parent: _Node | None
    children: dict[str, _Node] = field(default_factory=dict)
    change: Json | None = None
    own_phase: Phase = Phase.WAITING
    action: str = ""
    detail: str = ""  # what it waits for, or why it failed
    began: float = 0
    ended: float = 0
    leaves: Counter[Phase] = field(default_factory=Counter)  # the leaves beneath, per phase; recounted at each redraw
    phase: Phase = Phase.WAITING  # this node's phase combined with its leaves'; recomputed at each redraw

    def total_up(self) -> None:
        self.phase, self.leaves = self.own_phase, Counter() if self.children else Counter([self.own_phase])
        for child in self.children.values():
            child.total_up()
            self.leaves.update(child.leaves)
            # A child can be active after its nested stack has reported completion, because old objects are deleted
            # last. The parent then shows the child's phase.
            if child.phase < Phase.WAITING:
                self.phase = min(self.phase, child.phase)
        if self.children and not self.action and self.leaves[Phase.DONE] == self.leaves.total():
            self.phase = Phase.DONE


class Tree:
    def __init__(self, plan: Json) -> None:
        self._root, self._began, self.is_over = _Node(plan["stack"], None), time.monotonic(), False
        self._is_rolling_back = self._succeeded = False
        for change in plan["changes"]:
            node = self._node(change["address"])
            node.change = node.change or change

    def _node(self, address: str) -> _Node:
        node = self._root
        for name in address.split("/"):
            node = node.children.get(name) or node.children.setdefault(name, _Node(name, node))
        return node

    def event(self, event: Json) -> None:
        self._root.children.pop("", None)  # A wait of the stack itself ends with any event.
        action, _, status = event["status"].lower().partition("_")
        if event["of_stack"]:
            if not event["address"]:
                self._is_rolling_back |= action == "rollback"
                self._succeeded = status == "complete" and not self._is_rolling_back
            return
        node = self._node(event["address"])
        phase = {"in_progress": Phase.RUNNING, "failed": Phase.FAILED}.get(status, Phase.DONE)
        if phase is Phase.FAILED and event["reason_kind"] == "aborted":
            # This resource was only aborted. Rank it lower, so that a full screen shows the one that really failed.
            phase = Phase.STOPPED
        if node.change and node.change["action"] == "replace" and action != "update" and not self._is_rolling_back:
            action = "replace"
        if node.change and node.change["forgets"] and action == "delete":
            action = "forget"
        if phase is Phase.RUNNING and node.own_phase is not Phase.RUNNING:
            node.began = time.monotonic() - (node.ended - node.began)
        node.own_phase, node.action, node.ended = phase, action, time.monotonic()
        node.began, node.detail = node.began or node.ended, remark(event) if phase is Phase.FAILED else ""

    def waiting(self, address: str, why: str) -> None:
        node = self._node(address)
        node.detail = why
        # When a resource pauses at a hook, its event repeats its previous status, which can make it look done.
        if node.own_phase is Phase.DONE:
            node.own_phase = Phase.WAITING

    def lines(self, height: int, columns: int) -> list[Line]:
        """The tree in at most `height` lines, the last of which is a summary."""
        self._root.total_up()
        for most in (height, *range(min(height, 40) - 2, 0, -1)):
            rows = list(itertools.islice(self._rows(self._root, "", most), height))
            if len(rows) < height:
                break
        rows = rows[: height - 1]
        indent = min(
            max((width(lead + (node.name if node else "")) for lead, node, _ in rows), default=0), columns // 2
        )
        lines = [self._line(lead, node, indent) if node else [Styled(lead + text, "dim")] for lead, node, text in rows]
        summary = f"{self._tally(self._root.leaves)} ({_duration(time.monotonic() - self._began)})"
        return [*lines, [Styled("Rolling back: " * self._is_rolling_back + summary, "bold")]]

    def _rows(self, parent: _Node, lead: str, most: int) -> Iterator[tuple[str, _Node | None, str]]:
        """Yield the rows beneath `parent`: at most `most` children, and one row that sums up the rest.

        The most urgent children, such as failed ones, are chosen, but they are shown in their original order.
        """
        children = list(parent.children.values())
        ranked = sorted(children, key=lambda child: child.phase)
        others = set(ranked[most:]) if len(children) > most + 1 else set()
        shown = [child for child in children if child not in others]
        for child in shown:
            is_last = child is shown[-1] and not others
            yield lead + ("└─ " if is_last else "├─ "), child, ""
            if child.phase < Phase.WAITING:
                yield from self._rows(child, lead + ("   " if is_last else "│  "), most)
        if others:
            yield lead + "└─ ", None, f"{len(others):,} more: {self._tally(Counter(each.phase for each in others))}"

    def _tally(self, phases: Counter[Phase]) -> str:
        words = {phase: phase.name.lower() for phase in (Phase.DONE, Phase.RUNNING, Phase.FAILED, Phase.STOPPED)}
        words[Phase.WAITING] = self._idle()
        return ", ".join(f"{phases[phase]:,} {word}" for phase, word in words.items() if phases[phase])

    def _idle(self) -> str:
        return "waiting" if not self.is_over else "unchanged" if self._succeeded else "not started"

    def _line(self, lead: str, node: _Node, indent: int) -> Line:
        now, stem = time.monotonic(), (node.action or "update").removesuffix("e")
        done, doing = ("forgotten", "forgetting") if node.action == "forget" else (f"{stem}ed", f"{stem}ing")
        if node.phase is Phase.WAITING:
            mark, text = Styled("·", "dim"), Styled(self._awaited(node), "dim")
        elif node.phase is Phase.DONE:
            mark, text = Styled("✓", "green"), Styled(f"{done} in {_duration(node.ended - node.began)}", "")
        elif node.phase is Phase.STOPPED:
            mark, text = Styled("■", "yellow"), Styled(f"stopped while {doing}", "yellow")
        elif node.phase is Phase.FAILED:
            mark, text = Styled("✗", "red"), Styled("failed" if node.children else node.detail or "failed", "red")
        else:
            mark = Styled(_SPINNER[int(now * 8) % len(_SPINNER)], "cyan")
            doing = f"{doing}" + (f" for {_duration(now - node.began)}" if node.began else "")
            text = Styled(doing + (f"; waiting: {node.detail}" if node.detail not in ("", f"{doing}") else ""), "cyan")
        inside = f"  {node.leaves[Phase.DONE]:,}/{node.leaves.total():,}" if node.children else ""
        return [Styled(lead, "dim"), mark, f" {padded(node.name, indent - width(lead))}  ", text, Styled(inside, "dim")]

    def _awaited(self, node: _Node) -> str:
        if node.detail and not self.is_over:
            return f"waits for {node.detail}"
        siblings = node.parent.children if node.parent else {}
        names = node.change["after"] if node.change and not self.is_over else ()
        unfinished = [name for name in dict.fromkeys(names) if name in siblings and siblings[name].phase < Phase.DONE]
        if not unfinished:
            return self._idle()
        return f"waits for {', '.join(unfinished[:3])}" + f" and {len(unfinished) - 3} more" * (len(unfinished) > 3)


def _duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds // 60)} min {int(seconds % 60)} s"
