"""OS::Nova::Quota."""

from collections.abc import Iterable

from calor.cloud.collection import Collection
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.quotas import PROJECT, QuotaType, limit

_NETWORKING = ("fixed_ips", "floating_ips", "security_groups", "security_group_rules")


class Quota(QuotaType):
    """A project's limits in Nova. Deleting it resets those that it states, whereas Heat resets all.

    Unlike in Heat, a limit that an update no longer states goes back to the default. The limits on addresses and
    security groups get a warning, since only Neutron's count.
    """

    name = "OS::Nova::Quota"
    service = "compute"
    # Use the base microversion, the only one that accepts all of these limits.
    api = Collection("compute", "/os-quota-sets", "quota_set", "")
    defaults_path = "/os-quota-sets/{project}/defaults"
    properties = {
        "project": PROJECT,
        "cores": limit("virtual processors that its servers may have"),
        "fixed_ips": limit("fixed addresses in Nova's own networking"),
        "floating_ips": limit("floating addresses in Nova's own networking"),
        "instances": limit("servers that it may have"),
        "injected_files": limit("files in a server's `personality`", status="DEPRECATED"),
        "injected_file_content_bytes": limit("bytes in such a file", status="DEPRECATED"),
        "injected_file_path_bytes": limit("bytes in such a file's path", status="DEPRECATED"),
        "key_pairs": limit("key pairs that each user may have"),
        "metadata_items": limit("metadata keys on one server"),
        "ram": limit("MiB of memory that its servers may have"),
        "security_groups": limit("security groups in Nova's own networking"),
        "security_group_rules": limit("rules in such a group"),
        "server_groups": limit("server groups that it may have"),
        "server_group_members": limit("servers in one server group"),
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        for name in (name for name in _NETWORKING if name in props):
            yield Invalid("warn-no-effect", f"Nova does not enforce {name}", name, hint="use OS::Neutron::Quota")
