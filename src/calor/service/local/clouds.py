"""Working out which of the clouds in a state a login belongs to.

A cloud is identified by its endpoint addresses. A login with the same project id and region but other addresses is
either for a clone, or for the same cloud after a move. If the recorded objects exist there, only the user can say
which.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from calor.changes.errors import Conflict, Refused
from calor.cloud.addresses import Addresses
from calor.cloud.client import Cloud
from calor.cloud.configured import ConfiguredLogin
from calor.model import KnownCloud, Stack
from calor.store.clouds import Editor, edit, editing, known_clouds
from calor.store.store import NameTaken, Store

if TYPE_CHECKING:
    from calor.engine.installation import Installation
    from calor.service.local.cloud_probe import Probe

SANDBOX = "sandbox"  # The label of the built-in sandbox's stacks.
_SANDBOX_NAMESAKE = f"{SANDBOX} (clouds.yaml)"
# Services that every stack is assumed to use. A stack's types may not reveal them, as a server also creates ports.
_BASIC = ("identity", "compute", "network", "block-storage", "image", "object-store")
_SETTINGS_KEPT = 100
_DIFFERENCES_SHOWN = 3


def label_for(cloud_name: str) -> str:
    """Return the label for a real cloud. One that is named "sandbox" gets a suffix, to keep it apart."""
    return _SANDBOX_NAMESAKE if cloud_name == SANDBOX else cloud_name


def remembered(store: Store, digest: str) -> KnownCloud | None:
    """Return the cloud that the login settings with this digest last reached."""
    return next((each for each in known_clouds(store).values() if digest in each.settings), None)


def remember(store: Store, cloud_id: str, digests: Sequence[str]) -> None:
    if store.is_shared:  # Each runner has other settings, and one that only reads may have no right to write.
        return
    with editing(store) as editor:
        for each in editor.clouds.values():
            if each.id != cloud_id:
                each.settings = [digest for digest in each.settings if digest not in digests]
            else:
                each.settings = list(dict.fromkeys([*each.settings, *digests]))[-_SETTINGS_KEPT:]


class _Other(Struct, frozen=True):
    """Another stored cloud that has stacks with the same project id as this login."""

    known: KnownCloud
    stacks: list[Stack]


class CurrentCloud(Struct, frozen=True):
    """The cloud that a command has logged in to."""

    installation: Installation
    cloud: Cloud
    login: ConfiguredLogin
    id: str
    project_id: str
    region: str
    addresses: Addresses

    @classmethod
    async def identify(cls, installation: Installation, cloud: Cloud, login: ConfiguredLogin) -> CurrentCloud:
        """Log in and find the matching stored cloud, or store a new one."""
        session = await cloud.session()
        addresses, where = login.addresses, (session.project_id, session.region)
        alike = (each for each in known_clouds(installation.store).values() if (each.project_id, each.region) == where)
        same_in_effect = {each.id for each in alike if _only_unused_services_moved(installation, each, addresses)}

        def note(editor: Editor) -> str:
            matches = [
                (not is_exact, addresses.auth[0] not in each.addresses.auth, each.id)
                for each in editor.clouds.values()
                if (each.project_id, each.region) == where and each.addresses
                if (is_exact := addresses.lead_to(each.addresses)) or each.id in same_in_effect
            ]
            id = min(matches)[-1] if matches else installation.runtime.new_id()
            new = KnownCloud(id=id, project_id=session.project_id, region=session.region, label=label_for(login.label))
            known = editor.clouds.setdefault(id, new)
            known.addresses = known.addresses.joined(addresses) if known.addresses else addresses
            return id

        id = edit(installation.store, note)
        current = cls(installation, cloud, login, id, *where, addresses)
        if not installation.store.is_shared:  # There, a cloud lacks addresses only after a repair, and the user says.
            await current._merge_label_only_clouds()
        remember(installation.store, id, login.digests)
        return current

    @property
    def label(self) -> str:
        return label_for(self.login.label)

    async def _merge_label_only_clouds(self) -> None:
        """Assign to this cloud the stacks from release 0.3.0 that belong to it.

        That release stored only a label for a stack's cloud: a clouds.yaml name or a Keystone URL. The label must lead
        to this cloud. If that leaves doubt, the stacks' objects are looked for too.
        """
        clouds = known_clouds(self.installation.store)
        for known in clouds.values():
            is_candidate = known.project_id == self.project_id and known.region in ("", self.region)
            if (
                is_candidate
                and not known.addresses
                and not self._differs(known, clouds)
                and await self._matches_label(known)
            ):
                with editing(self.installation.store) as editor:
                    # Check again, since another command may have merged it first.
                    if known.id in editor.clouds and not self._namesakes(known.id, same_region=True):
                        editor.merge(known.id, editor.clouds[self.id])

    async def _matches_label(self, known: KnownCloud) -> bool:
        is_url = _is_url(known.label)
        auth = self.login.auth_address_of(SANDBOX if known.label == _SANDBOX_NAMESAKE else known.label)
        # The label may be Keystone's public address, while this login uses another of its interfaces.
        is_listed = self.addresses.auth[0] in self.addresses.listed.get("identity", ())
        if auth not in [*self.addresses.auth, *(self.addresses.primary.get("identity", ()) if is_listed else ())]:
            return False
        is_region_certain = known.region == self.region or len(self.login.regions) <= 1
        if is_url and auth in self.addresses.auth and is_region_certain:
            return True
        # The name in clouds.yaml may point to another cloud by now, so look for the objects.
        found = await self._probe(_Other(known, self.installation.store.roots(cloud_id=known.id)))
        has_nothing_to_find = not (found.missing or found.unreadable)
        return found.has_newest or (has_nothing_to_find and (is_region_certain or not self.login.names_region))

    async def require_unambiguous(self, name: str, flags: str) -> None:
        """Refuse to create or import if another stored cloud might really be this one.

        `flags` are the command-line flags that select this cloud, for the suggested commands.
        """
        self._require_region(name)
        for other in self._lookalikes():
            found, labels = await self._probe(other), {each.cloud for each in other.stacks}
            if found.rules_out:
                self._set_apart(other)
            # Ask the user which cloud this is, unless the other cloud's stacks have no objects and its clouds.yaml name
            # differs. In that case a wrong guess duplicates nothing, so assume that the clouds are different.
            elif not found.is_empty or self.label in labels or any(map(_is_url, [self.label, *labels])):
                example = next((each for each in other.stacks if each.name == name), other.stacks[0])
                reference = _reference(self.installation.store, example)
                raise Conflict(
                    f"This login may lead to the cloud that has {_listed(other.stacks)}, or to a clone of it.\n"
                    f"{self._comparison(other)}\n{found} Nothing was changed. Say which it is:\n"
                    f"  calor cloud {reference} --same{flags}\n"
                    f"  calor cloud {reference} --different{flags}"
                )

    def advice(self, name: str, flags: str) -> str:
        """If stack `name` is in a cloud that might be this one, return advice on merging the two. Otherwise ""."""
        for other in self._lookalikes():
            for stack in (each for each in other.stacks if each.name == name):
                return f"{self._comparison(other)}\n{how_to_join(self.installation.store, stack, flags)}"
        return ""

    def stacks_beside(self, stack: Stack) -> list[Stack]:
        """Return `stack` and the other stacks that `declare_same` would move with it."""
        return self.installation.store.roots(cloud_id=stack.cloud_id, project_id=self.project_id)

    async def declare_same(self, stack: Stack, force: bool) -> None:
        """Merge the stack's stored cloud into this one, because the user says that they are the same."""
        other = self._other(stack)
        if names := self._namesakes(stack.cloud_id):
            raise Conflict(
                f"Both clouds have a stack {', '.join(names)}. Delete the one that this login reaches first."
            )
        if not force and (found := await self._probe(other)).rules_out:
            raise Refused(
                f"{found} So it seems to lead to another cloud, where `down` would forget {_listed(other.stacks)} and "
                "delete nothing. If the objects were deleted by hand, add --force."
            )
        if self.installation.store.is_shared:
            return self._join_in_shared_state(other.known.id)
        try:
            with editing(self.installation.store) as editor:
                here, old = editor.clouds[self.id], other.known.addresses
                editor.merge(stack.cloud_id, here, self.label)
                if old and (kept := self.addresses.replacing(old)) != self.addresses:
                    here.addresses, here.settings = kept, [*other.known.settings, *here.settings]
        except NameTaken:
            raise Conflict("Both clouds have a stack of one name.") from None

    def _join_in_shared_state(self, cloud_id: str) -> None:
        """A shared state stores each stack under its cloud's id, so it is this login's id that is given up."""
        if own := self.installation.store.roots(cloud_id=self.id):
            raise Conflict(f"This login's cloud has {_listed(own)}. Move that to another state first, and back after.")

        def join(editor: Editor) -> None:
            known = editor.clouds[cloud_id]
            editor.absorb(self.id, known)
            known.region = self.region
            known.addresses = self.addresses.replacing(known.addresses) if known.addresses else self.addresses

        edit(self.installation.store, join)

    def declare_different(self, stack: Stack) -> None:
        self._set_apart(self._other(stack))

    def _set_apart(self, other: _Other) -> None:
        def set_apart(editor: Editor) -> None:
            here = editor.clouds[self.id]
            here.differs_from = sorted({*here.differs_from, other.known.id})

        edit(self.installation.store, set_apart)

    def _other(self, stack: Stack) -> _Other:
        return next(
            each for each in self._others(known_clouds(self.installation.store)) if each.known.id == stack.cloud_id
        )

    def _others(
        self, clouds: dict[str, KnownCloud], is_wanted: Callable[[KnownCloud], bool] = lambda known: True
    ) -> Iterator[_Other]:
        # Rule clouds out before reading their stacks, which a shared state must fetch one by one.
        ruled_out = {
            id for id, each in clouds.items() if each.project_id not in ("", self.project_id) or not is_wanted(each)
        }
        roots = self.installation.store.roots_outside({self.id, *ruled_out}, self.project_id)
        roots = [each for each in roots if each.cloud != SANDBOX]
        for id in dict.fromkeys(each.cloud_id for each in roots):
            stacks = [each for each in roots if each.cloud_id == id]
            known = clouds.get(id) or KnownCloud(id=id, region=stacks[0].region, label="a server's")
            if is_wanted(known):
                yield _Other(known, stacks)

    def _lookalikes(self) -> list[_Other]:
        """The other clouds that might be this one."""
        clouds = known_clouds(self.installation.store)

        def is_alike(known: KnownCloud) -> bool:
            return (known.region in ("", self.region) or self._is_renamed(known)) and not self._differs(known, clouds)

        return list(self._others(clouds, is_alike))

    def _is_renamed(self, known: KnownCloud) -> bool:
        """Whether a stored cloud has the same Nova or Neutron address, as after a region is renamed."""
        theirs = known.addresses.primary if known.addresses else {}
        return any(
            set(theirs.get(each, ())) & set(self.addresses.primary.get(each, ())) for each in ("compute", "network")
        )

    def _differs(self, known: KnownCloud, clouds: dict[str, KnownCloud]) -> bool:
        return self.id in known.differs_from or known.id in clouds[self.id].differs_from

    def _require_region(self, name: str) -> None:
        """Refuse a login that names no region if stack `name` exists only in another of this cloud's regions.

        Such a login uses the catalogue's first region, and would create a second stack there.
        """
        if self.login.names_region or self.installation.store.roots(cloud_id=self.id, name=name):
            return
        for other in self._others(known_clouds(self.installation.store)):
            region, known = other.known.region, other.known.addresses
            is_sibling = region != self.region and region in self.login.regions
            has_keystone = not known or self.addresses.lead_to(known, ["identity"])
            if is_sibling and has_keystone and any(each.name == name for each in other.stacks):
                raise Conflict(
                    f"Stack {name} is in region {region}. This login names no region, and the catalogue's first is "
                    f"{self.region}. Set region_name or OS_REGION_NAME to the one that you mean."
                )

    def _namesakes(self, cloud_id: str, same_region: bool = False) -> list[str]:
        ours, theirs = (
            {
                (each.name, each.region if same_region else "")
                for each in self.installation.store.roots(cloud_id=id, project_id=self.project_id)
            }
            for id in (self.id, cloud_id)
        )
        return sorted(name for name, _ in ours & theirs)

    async def _probe(self, other: _Other) -> Probe:
        from calor.service.local.cloud_probe import probe  # It imports the engine.

        is_region_open = other.known.region != self.region and len(self.login.regions) > 1
        return await probe(self.installation, self.cloud, other.stacks, regional_only=is_region_open)

    def _comparison(self, other: _Other) -> str:
        known = other.known
        if not known.addresses:
            return (
                f"The project id is the same. That cloud is known only as {known.label}, with no addresses, "
                f"and this login's Keystone is at {self.addresses.auth[0]}."
            )
        moves = self.addresses.differences(known.addresses)
        lines = [f"  {service}: {old} there, {new} here" for service, old, new in moves[:_DIFFERENCES_SHOWN]]
        lines += [f"  and {len(moves) - _DIFFERENCES_SHOWN} more services"] if moves[_DIFFERENCES_SHOWN:] else []
        lines += [f"  region: {known.region} there, {self.region} here"] if known.region != self.region else []
        return "\n".join([f"The project id is the same as in {other.stacks[0].cloud}, but this differs:", *lines])


def _only_unused_services_moved(installation: Installation, known: KnownCloud, addresses: Addresses) -> bool:
    """Whether the same Keystone now lists new addresses, but only for services that no stack uses."""
    old = known.addresses
    if not (old and set(addresses.auth) <= set(old.auth)):
        return False
    moved = addresses.moved_since(old)
    # If Keystone still lists the old address, the service has not moved. The user's settings override its address, and
    # may point to a different installation of the service.
    if not moved or any(each in _BASIC or set(addresses.primary[each]) & set(old.listed[each]) for each in moved):
        return False
    states = (installation.store.load(each.id) for each in installation.store.roots(cloud_id=known.id))
    types = (installation.catalog.get(record.implementation) for state in states for record in state.records.values())
    return all(found and found.service not in moved for found in types)


def how_to_join(store: Store, stack: Stack, flags: str) -> str:
    return f"If this is the same cloud, say so with `calor cloud {_reference(store, stack)} --same{flags}`."


def _reference(store: Store, stack: Stack) -> str:
    """Return the stack's name if it is unique, and otherwise its id."""
    return stack.name if len(store.roots(name=stack.name)) == 1 else stack.id


def _is_url(label: str) -> bool:
    return "://" in label


def _listed(stacks: Sequence[Stack]) -> str:
    more = f" and {len(stacks) - 5} more" if stacks[5:] else ""
    return f"stack{'s' if stacks[1:] else ''} {', '.join(each.name for each in stacks[:5])}{more}"
