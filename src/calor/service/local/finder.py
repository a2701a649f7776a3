"""Finding a stack by name in a state folder that covers several clouds, with hints if it is in another one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from calor.changes.errors import NoSuchStack, Refused
from calor.cloud.configured import quick_digest
from calor.cloud.errors import CloudError, Unavailable
from calor.model import KnownCloud, Stack
from calor.service.local.clouds import SANDBOX, CurrentCloud, how_to_join, remember, remembered
from calor.service.local.connection import Connection
from calor.store.clouds import known_clouds
from calor.store.moving import moved_to
from calor.template.diagnostics import did_you_mean

_NEEDS_LOGIN = (
    "calor logs in once to learn which cloud these settings lead to. "
    "To see the stacks of every cloud, give no --os-cloud, OS_CLOUD or OS_AUTH_URL."
)


class StackFinder:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def roots(self, **equal: str) -> list[Stack]:
        return self._connection.store.roots(**equal) if self._connection.has_state else []

    def matching(self, name: str) -> list[Stack]:
        """The root stacks with this name or id, in any cloud."""
        return self.roots(name=name) or self.roots(id=name)

    def named(self, name: str) -> Stack:
        found = self.in_chosen_cloud(lambda: self.matching(name))
        found = [each for each in found if each.cloud == self._connection.chosen_label] or found
        if not found:
            raise self.not_found(name, self._connection.chosen_label)
        if len(found) > 1:
            raise _several(name, found, "Add --os-cloud or --sandbox, or give the id.")
        return found[0]

    def in_chosen_cloud(self, read: Callable[[], list[Stack]]) -> list[Stack]:
        """Return the stacks from `read` that are in the selected cloud, or all of them if no cloud is selected.

        Login settings that have not been seen before need one login, to learn which cloud they belong to.
        """
        if self._connection.is_sandbox:
            return [each for each in read() if each.cloud == SANDBOX]
        if not (self._connection.current or self._connection.chosen_label):
            return read()
        if not (candidates := [each for each in read() if each.cloud != SANDBOX]):
            return []
        if self._connection.current is None:
            clouds = known_clouds(self._connection.store)
            # Release 0.3.0 stored only a cloud's label. Its stacks have no known cloud until a login is matched to
            # them.
            unclaimed = [each for each in candidates if each.cloud_id in clouds and not clouds[each.cloud_id].addresses]
            if known := self._remembered():
                found = [each for each in candidates if each.cloud_id == known.id]
                open_to_claim = (each for each in unclaimed if each.cloud_id not in known.differs_from)
                if found or not any(each.project_id == known.project_id for each in open_to_claim):
                    return found
            try:
                self._connection.runner.run(self._connection.identify())
            except (CloudError, Unavailable) as error:
                if known:
                    return []
                raise Unavailable(f"{error}\n{_NEEDS_LOGIN}") from None
        assert self._connection.current
        return [each for each in read() if each.cloud_id == self._connection.current.id]

    def _remembered(self) -> KnownCloud | None:
        if known := remembered(self._connection.store, quick_digest(self._connection.cloud_name)):
            return known
        with suppress(Unavailable):  # The login that follows reports what is wrong with the settings.
            if known := remembered(self._connection.store, self._connection.login.digests[1]):
                remember(self._connection.store, known.id, self._connection.login.digests)
        return known

    def not_found(self, name: str, label: str | None) -> NoSuchStack:
        message = f"There is no stack {name}" + (f" in {label}" if label else "")
        if others := self.matching(name):
            found = f"{message}, but there is one in {self.places(others, label)}."
            return NoSuchStack(f"{found}\n{self._advice(others)}".strip())
        connection = self._connection
        if connection.has_state and (elsewhere := moved_to(connection.store, name)):
            return NoSuchStack(f"{message}. It was moved to the state {elsewhere}.")
        names = connection.store.root_names() if connection.has_state else []
        where = f", in the state {connection.choice.label}" if connection.choice.url else ""
        return NoSuchStack(f"{message}{where}; " + did_you_mean(name, names, "see `calor list`."))

    def _advice(self, elsewhere: list[Stack]) -> str:
        if all(each.cloud == SANDBOX for each in elsewhere):
            return "Add --sandbox for that one."
        if self._connection.current:
            return self._connection.current.advice(elsewhere[0].name, self._connection.flags)
        if self._connection.is_sandbox or not (known := self._remembered()):
            return ""
        for stack in elsewhere:
            is_alike = stack.project_id == known.project_id and stack.region in ("", known.region)
            if is_alike and stack.cloud != SANDBOX and stack.cloud_id not in known.differs_from:
                return how_to_join(self._connection.store, stack, self._connection.flags)
        return ""

    def places(self, stacks: list[Stack], label: str | None) -> str:
        """Name the clouds that the stacks are in, for a message.

        If a cloud has the same `label` as the current login, that would confuse, so give its project, region and URL.
        """
        clouds = known_clouds(self._connection.store)

        def place(stack: Stack) -> str:
            if stack.cloud != label:
                return stack.cloud
            addresses = clouds[stack.cloud_id].addresses if stack.cloud_id in clouds else None
            at = f", at {addresses.auth[0]}" if addresses else ""
            return f"project {stack.project_id}, region {stack.region or 'unnamed'}{at}"

        return " and ".join(map(place, stacks))

    def for_cloud_command(self, name: str) -> tuple[CurrentCloud, Stack]:
        """Return the login's cloud and the stack for `calor cloud NAME`, preferring a stack in another cloud."""
        if not self.matching(name):
            raise self.not_found(name, None)
        current = self._connection.runner.run(self._connection.identify())
        found = [
            each for each in self.matching(name) if each.project_id == current.project_id and each.cloud != SANDBOX
        ]
        if not found:
            raise Refused(f"Stack {name} is in the sandbox or in another project than this login's.")
        found = [each for each in found if each.cloud_id != current.id] or found
        if len({each.cloud_id for each in found}) > 1:
            raise _several(name, found, "Give the id.")
        return current, found[0]


def _several(name: str, stacks: list[Stack], advice: str) -> Refused:
    choices = ", ".join(f"{stack.id} in {stack.cloud}" for stack in stacks)
    return Refused(f"Several stacks are named {name}: {choices}. {advice}")
