"""A volume's metadata, which the template shares with Cinder's drivers.

Some drivers keep there what they need to find the volume on their array. So calor touches only the keys that the
template states or once stated.
"""

from contextlib import suppress
from urllib.parse import quote

from calor.cloud.collection import VOLUMES, Document
from calor.cloud.errors import NotFound
from calor.resources.cinder.notes import volume_notes
from calor.template.values import Json
from calor.types.contract import Instance, Wait
from calor.types.differences import metadata_drift
from calor.types.fields import TOKEN_KEY, as_strings


def drift(obj: Instance, volume: Document) -> Json:
    stated = as_strings(obj.props["metadata"])
    return metadata_drift(obj.props["metadata"], {k: v for k, v in volume["metadata"].items() if k in stated})


async def converge(obj: Instance, volume: Document) -> Wait | None:
    """Set the template's keys and remove those that it has dropped.

    Also remove the token that `create` put in the metadata to find the volume after a lost reply.
    """
    real, wanted = volume["metadata"], as_strings(obj.props["metadata"])
    ours = {TOKEN_KEY, *as_strings(obj.old.get("metadata") or {}), *volume_notes(obj).get("metadata_keys", ())}
    ours = {key for key in ours if key == TOKEN_KEY or not obj.ignores("metadata", key)}
    stale = {key: value for key, value in wanted.items() if real.get(key) != value and not obj.ignores("metadata", key)}
    if stale.keys() - ours:
        volume_notes(obj)["metadata_keys"] = sorted({*volume_notes(obj).get("metadata_keys", ()), *stale})
        return Wait("noting the new metadata", 0)
    url = f"{VOLUMES.url(volume['id'])}/metadata"
    if stale:
        await obj.cloud.call(VOLUMES.service, "POST", url, {"metadata": stale})
    await _remove(obj, url, (ours & real.keys()) - wanted.keys())
    if "metadata_keys" in volume_notes(obj):
        volume_notes(obj)["metadata_keys"] = sorted(wanted)
    return None


async def _remove(obj: Instance, url: str, keys: set[str]) -> None:
    if any("/" in key or "." in key for key in keys):
        # A URL cannot name such a key: Cinder finds no route for "a/b", and takes "a.json" to mean "a".
        present = (await obj.cloud.call(VOLUMES.service, "GET", url))["metadata"]
        rest = {key: value for key, value in present.items() if key not in keys}
        await obj.cloud.call(VOLUMES.service, "PUT", url, {"metadata": rest})
        return
    for key in sorted(keys):
        with suppress(NotFound):
            await obj.cloud.call(VOLUMES.service, "DELETE", f"{url}/{quote(key)}")
