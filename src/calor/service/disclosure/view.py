"""Building the masked values for one request by a read-only user. Methods block on the database."""

from calor.engine.installation import Installation
from calor.engine.metadata import deployed_configs, takes_deployments
from calor.model import Record, Software, Stack
from calor.service.disclosure import software
from calor.service.disclosure.public_sources import PublicSources
from calor.service.disclosure.stack_secrets import StackSecrets
from calor.service.sources import Sources
from calor.template.values import Json, Value, masked
from calor.types import guests
from calor.types.software import is_config


class ReadersView:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._secrets: dict[str, StackSecrets] = {}

    def _of(self, root_id: str) -> StackSecrets:
        if root_id not in self._secrets:
            self._secrets[root_id] = StackSecrets(self._installation, self._installation.store.load(root_id))
        return self._secrets[root_id]

    def value(self, root_id: str, value: Value) -> Value:
        return self._of(root_id).redacted(masked(value))

    def sources(self, root_id: str, sources: Sources) -> PublicSources:
        return PublicSources(sources, self._of(root_id), self._installation.catalog)

    def properties(self, stack: Stack, given: Json) -> Value:
        return self.sources(stack.root_id, Sources.of(self._installation, stack)).properties(masked(given))

    def resources(self, root: Stack, resources: list[Json]) -> list[Json]:
        """Mask the properties and rules of the resources in `views.stack_details`."""
        sources = self.sources(root.id, Sources.of(self._installation, root))

        def shown(resource: Json) -> Json:
            properties = sources.properties(resource["properties"])
            # A rule's text repeats its properties, so if any of those had to be masked, the text may give it away.
            rules = resource["security_rules"] if properties == resource["properties"] else []
            return resource | {"properties": properties, "security_rules": rules}

        return list(map(shown, resources))

    def config(self, item: Software | Record) -> Json:
        """Return a masked config. For a deployment's record, that is the config that its server receives."""
        if isinstance(item, Software):
            return software.masked_config(item)
        marks = self._of(item.root_id).software
        return self._inside(item, marks.config(item) if is_config(item.notes.data) else marks.derived_config(item))

    def deployment(self, item: Software | Record, whole: Json) -> Json:
        if isinstance(item, Software):
            return software.masked_deployment(whole)
        return self._inside(item, self._of(item.root_id).software.deployment(item, whole))

    def _inside(self, record: Record, document: Json) -> Json:
        """Mask a config or a deployment, but keep its ids and status.

        Those would otherwise be masked if they also appeared in a script's secret output.
        """
        kept = {key: document[key] for key in ("id", "config_id", "server_id", "action", "status") if key in document}
        shown: Json = self.value(record.root_id, document)
        return shown | kept

    def metadata(self, record: Record) -> Json:
        """Return the masked equivalent of `engine.metadata.read_metadata`."""
        metadata: Json = self.value(
            record.root_id, guests.merged(masked(record.spec.metadata), guests.stored_metadata(record.notes.data))
        )
        if record.physical_id and takes_deployments(record):
            project_id = self._of(record.root_id).state.root.project_id
            configs = deployed_configs(self._installation.store, project_id, record.physical_id)
            metadata["deployments"] = [self.config(item) for item, _ in configs]
        return metadata
