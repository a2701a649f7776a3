"""Exporting a stack as adoption data, and showing a snapshot, without hidden values. These functions block."""

from __future__ import annotations

import base64
from collections import defaultdict

from calor.changes.errors import Refused
from calor.engine.installation import Installation
from calor.model import Record, Snapshot, Stack
from calor.service.disclosure import of_sources, of_stack
from calor.service.sources import Sources
from calor.store.queries import current_records, family
from calor.store.sealing import StoreError
from calor.store.sizes import has_more_records
from calor.template import effort
from calor.template.redaction import redact
from calor.template.values import Json, Value, has_secret, leaves, masked, secret_texts
from calor.types import guests
from calor.types.software import holds_software, is_config

ID, MADE, SEALED = "calor:id", "calor:made", "calor:sealed"


def export_stack(installation: Installation, top: Stack) -> Json:
    if has_more_records(installation.store, top.root_id, most := installation.limits.small_resources):
        effort.note(resources=most + 1)
    sources, stacks = (
        Sources.of(installation, top),
        family(installation.store, top, installation.limits.nesting_depth, whole=True),
    )
    records, current = defaultdict(list), current_records(installation.store, stacks)
    for record in current:
        records[record.stack_id].append(record)
    # Collect secrets from every nested stack, since one stack may deploy another's config. Include those of past
    # revisions, since a server's stored output may contain an old value.
    configs = [each.spec.properties for each in current if is_config(each.notes.data)]
    of_any_stack = secret_texts([configs, [each.parameters for each in stacks.values()]])
    shared = {text for text in (*of_any_stack, *sources.ever_hidden.texts) if len(text) > 3}

    def of_resource(record: Record) -> Json:
        secrets = set(secret_texts([stacks[record.stack_id].parameters, record.spec.properties, record.spec.metadata]))
        if holds_software(record.notes.data) or guests.has_stored_metadata(record.notes.data):
            secrets |= shared
        notes = dict(record.notes.data)
        if has_secret(record.spec.properties):
            found = installation.catalog.get(record.implementation)
            # Drop digests of secrets. If the type's plug-in is gone, drop the keys that any type uses for digests.
            for each in [found] if found else installation.catalog.values():
                notes = {key: value for key, value in notes.items() if key not in each.importer.digests}
        # A multipart config may contain its parts' secrets in base64, where a text search would miss them.
        is_encoded = has_secret(record.observed.attributes.get("config"))
        data = {
            key: _sealed(installation, top.project_id, value) if is_encoded or _repeats(value, secrets) else value
            for key, value in notes.items()
        }
        ids: Json = {MADE: record.notes.made} if record.notes.made else {}
        if record.hides_id and record.physical_id:
            ids[ID] = record.physical_id
        # Encrypt the ids if they could reveal a secret. The id itself may be hidden, and a key of `made` may contain a
        # secret property or a hash of the data that was encrypted above.
        if ID in ids or data != notes or _repeats(list(record.notes.made), secrets):
            ids = {key: _sealed(installation, top.project_id, value) for key, value in ids.items()}
        own = {
            "name": record.name,
            "resource_id": record.shown_id,
            "type": record.type,
            "action": record.action,
            "status": record.status,
            "metadata": masked(record.spec.metadata),
            "resource_data": data | ids,
        }
        nested = stacks.get(record.physical_id or "") if record.is_nested else None
        return own | described(nested) if nested else own

    def described(stack: Stack) -> Json:
        # All files belong to the root stack, so don't repeat them for each nested stack.
        files: Json = {} if stack is top else {"files": {}}
        resources = {record.name: of_resource(record) for record in records[stack.id]}
        return sources.description(stack) | files | {"resources": resources}

    return described(top)


def _repeats(value: Value, secrets: set[str]) -> bool:
    texts = (str(leaf) for leaf in leaves(value))
    return has_secret(value) or bool(secrets and any(redact(text, secrets) != text for text in texts))


def _sealed(installation: Installation, project_id: str, value: Value) -> Json:
    """Encrypt a value that contains a secret. Masking it would make the data useless for adoption."""
    return {SEALED: base64.b64encode(installation.store.sealer.seal({SEALED: project_id, "value": value})).decode()}


def unsealed(installation: Installation, project_id: str, data: Value) -> Value:
    """Return adoption data with the values that `export_stack` encrypted for this project decrypted."""
    if not isinstance(data, dict):
        return data
    if SEALED not in data:
        return {key: unsealed(installation, project_id, value) for key, value in data.items()}
    try:
        opened = installation.store.sealer.open(base64.b64decode(data[SEALED]))
    except (StoreError, ValueError, TypeError):
        opened = {}
    if opened.get(SEALED) != project_id:
        raise Refused(f'Invalid adopt data: a "{SEALED}" value was sealed by another installation or project')
    return opened["value"]


def snapshot_data(installation: Installation, stack: Stack, snapshot: Snapshot) -> Json:
    saved = {address: of_stack(stack.root_id, masked(each["saved"])) for address, each in snapshot.resources.items()}
    resources = {
        address: {"name": address, "type": each["implementation"], "resource_data": saved[address]}
        for address, each in snapshot.resources.items()
    }
    state = {"action": "SNAPSHOT", "status": snapshot.status, "resources": resources}
    sources = Sources.of(installation, stack, snapshot.revision_id)
    parts = {
        "template": of_sources(stack.root_id, sources, lambda each: each.template(stack)),
        "environment": of_sources(stack.root_id, sources, lambda each: each.environment(stack)),
        "files": of_sources(stack.root_id, sources, lambda each: each.files),
    }
    return sources.description(stack) | parts | state
