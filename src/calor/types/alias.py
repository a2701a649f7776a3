"""AWS types that wrap a native OpenStack type: each translates its properties and calls the native type's verbs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, cast

from calor.template.values import Json, reveal
from calor.types.contract import BY_HAND, Claim, ComparedRules, Health, Instance, Key, Peer, ResourceType, Wait
from calor.types.dependents import Dependent
from calor.types.differences import hide_secrets
from calor.types.features import FeatureUse
from calor.types.importer import ById, Existing


class _View:
    """A proxy for an `Instance` that has the native type's properties. Other attributes pass through."""

    def __init__(
        self, obj: Instance, sources: Mapping[str, Sequence[str]], props: Json, old: Json, changed: Collection[str]
    ) -> None:
        vars(self).update(_obj=obj, _sources=sources, props=props, old=old, changed=changed)

    def ignores(self, name: str, key: str | None = None) -> bool:
        return any(self._obj.ignores(each, key) for each in self._sources.get(name, ()))

    def is_foreign(self, name: str, key: str) -> bool:
        return all(self._obj.is_foreign(each, key) for each in self._sources.get(name, ()))

    def asks_about(self, *names: str) -> bool:
        # The caller lists the properties that it needs by their AWS names, which would not match these native `names`.
        return True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._obj, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._obj, name, value)


async def _fill_in_as_native(existing: "Existing[AliasType]") -> None:
    alias = existing.type
    if fill_in := alias.native.importer.fill_in:
        native = Existing(alias.view(existing.obj), alias.native, existing.made, existing.facts, existing.stated)
        await fill_in(native)
        existing.resolved.update({alias.sources[name][0]: id for name, id in native.resolved.items()})


def _importer_like(alias: "type[AliasType]") -> ById:
    native = alias.native.importer
    find, is_at_rest = native.find, native.is_at_rest
    return ById(
        _fill_in_as_native,
        digests=native.digests,
        find=find and (lambda obj: find(alias().view(obj))),
        is_link=native.is_link,
        outlives=[alias.sources[name][0] for name in native.outlives if alias.sources.get(name)],
        is_at_rest=is_at_rest and (lambda obj: is_at_rest(alias().view(obj))),
    )


class AliasType(ResourceType):
    native: ClassVar[ResourceType]
    # For each property of the native (OpenStack) type, the AWS properties that it is built from. If the native type has
    # a `Claim` on a property, plans show it under the first of those AWS names.
    sources: ClassVar[Mapping[str, Sequence[str]]]
    # Native properties whose value in the cloud cannot be compared with the AWS property that they come from.
    uncompared: ClassVar[Collection[str]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "native" in vars(cls) and "importer" not in vars(cls):
            cls.importer = _importer_like(cls)
        for capability in ("quota", "dependents", "metadata_mirrors", "deletes_in_use"):
            if "native" in vars(cls) and capability not in vars(cls):
                setattr(cls, capability, getattr(cls.native, capability))

    def translate(self, props: Json) -> Json:
        """Build the native properties. By default, each copies the first AWS property in its `sources`."""
        return {name: props.get(sources[0]) for name, sources in self.sources.items()}

    def native_props(self, props: Json) -> Json:
        if not props:  # The resource is external, or has not completed an action yet.
            return {}
        defaults = {name: prop.default for name, prop in self.native.properties.items()}
        given = {name: value for name, value in self.translate(props).items() if value is not None}
        return {name: value for name, value in defaults.items() if value is not None} | given

    def view(self, obj: Instance, **further: Any) -> Instance:
        changed = [name for name, sources in self.sources.items() if any(each in obj.changed for each in sources)]
        changed += [name for name in obj.changed if name.endswith(BY_HAND)]
        props, old = self.native_props(obj.props) | further, self.native_props(obj.old)
        return cast(Instance, _View(obj, self.sources, props, old, changed))

    def claims(self, props: Json) -> Iterable[Claim]:
        claims = self.native.claims(self.native_props(props))
        return [replace(claim, property=self.sources[claim.property][0]) for claim in claims]

    def features_used(self, props: Json) -> Iterable[FeatureUse]:
        yield from super().features_used(props)
        for feature, path in self.native.features_used(self.native_props(props)):
            sources = self.sources.get(str(path[0]), ()) if path else ()
            yield feature, tuple(name for name in sources if name in props)[:1]

    def offers(self, props: Json) -> Iterable[Key]:
        return self.native.offers(self.native_props(props))

    def awaits(self, props: Json) -> Iterable[Key]:
        return self.native.awaits(self.native_props(props))

    async def create(self, obj: Instance) -> Wait | None:
        return await self.native.create(self.view(obj))

    async def update(self, obj: Instance) -> Wait | None:
        return await self.native.update(self.view(obj))

    async def delete(self, obj: Instance) -> Wait | None:
        return await self.native.delete(self.view(obj))

    async def takes_along(self, obj: Instance) -> Sequence[Dependent]:
        return await super().takes_along(self.view(obj))

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        return self.native.parts(peer, made)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        return await self.native.release(self.view(obj), claim)

    async def suspend(self, obj: Instance) -> Wait | None:
        return await self.native.suspend(self.view(obj))

    async def resume(self, obj: Instance) -> Wait | None:
        return await self.native.resume(self.view(obj))

    async def observe(self, obj: Instance) -> Health:
        return await self.native.observe(self.view(obj))

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        return await self.native.read_addresses(self.view(obj))

    async def compare_rules(self, obj: Instance) -> ComparedRules | None:
        return await self.native.compare_rules(self.view(obj))

    def rewrites(self, changed: Collection[str], props: Json) -> Collection[str]:
        """Return the changed AWS properties, plus the native properties built from them.

        The native names are needed because `drift` reports manually added and removed entries under those names.
        """
        return [*changed, *(name for name, sources in self.sources.items() if any(each in changed for each in sources))]

    def drift_names(self, name: str) -> Collection[str]:
        return [name, *(native for native, sources in self.sources.items() if name in sources)]

    def _own(self, native: Json) -> Json:
        """Rename native property values to this type's AWS property names."""
        own = {self.sources[name][0]: value for name, value in native.items() if name in self.sources}
        if isinstance(tags := reveal(own.get("Tags")), dict):
            own["Tags"] = [{"Key": key, "Value": value} for key, value in tags.items()]
        return own

    async def drift(self, obj: Instance) -> Json:
        drifted = await self.native.drift(self.view(obj))
        own = {name: value for name, value in self._own(drifted).items() if not self.properties[name].change.replaces}
        return hide_secrets(obj, own | {name: value for name, value in drifted.items() if name.endswith(BY_HAND)})

    async def mismatches(self, obj: Instance) -> Json:
        view = self.view(obj)
        native = await self.native.drift(view) | await self.native.mismatches(view)
        own = self._own({name: value for name, value in native.items() if name not in self.uncompared})
        return {name: real for name, real in own.items() if name in obj.props and self.properties[name].change.replaces}

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return await self.native.read(self.view(obj), ["show"]) if "show" in names else {}
