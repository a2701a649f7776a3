"""The types that Heat has and calor leaves out, and what to tell someone who uses one."""

from collections.abc import Collection, Iterable

from calor.classes import dataclass
from calor.template.diagnostics import Invalid, did_you_mean

_OTHERWISE = "install a plug-in for it, or map it in a resource_registry"


@dataclass(frozen=True, slots=True)
class Family:
    hint: str
    # The names that the service may have in Keystone's catalogue. Messages use the first.
    services: tuple[str, ...] = ()


def _of(project: str, *services: str) -> Family:
    return Family(f"calor has no types for {project}; {_OTHERWISE}", services)


def _retired(successor: str = "") -> Family:
    advice = f"use `{successor}`" if successor else "remove it"
    placeholder = "or map it to `OS::Heat::None` in a resource_registry"
    return Family(f"it is retired, and Heat makes nothing for it; {advice}, {placeholder}")


def _shipped(file: str) -> Family:
    return Family(f"Heat implements it with its own {file}; map it to such a template in a resource_registry")


def _named(prefix: str, names: str, family: Family) -> dict[str, Family]:
    return {f"OS::{prefix}::{name}": family for name in names.split()}


_MAGNUM = ("container-infra", "container-infrastructure", "container-infrastructure-management")
_LBAAS = ("HealthMonitor", "Listener", "LoadBalancer", "Pool", "PoolMember", "L7Policy", "L7Rule")
LEFT_OUT = {
    **_named("Blazar", "Host Lease", _of("Blazar", "reservation")),
    **_named("Ironic", "Port", _of("Ironic", "baremetal", "bare-metal")),
    **_named("Magnum", "BayModel Cluster ClusterTemplate", _of("Magnum", *_MAGNUM)),
    **_named(
        "Manila",
        "SecurityService Share ShareNetwork ShareType",
        _of("Manila", "shared-file-system", "sharev2", "share"),
    ),
    **_named("Mistral", "CronTrigger ExternalResource Workflow", _of("Mistral", "workflow", "workflowv2")),
    **_named("Trove", "Cluster Instance", _of("Trove", "database")),
    **_named("Zaqar", "MistralTrigger Queue SignedQueueURL Subscription", _of("Zaqar", "message", "messaging")),
    **_named("Zun", "Container", _of("Zun", "application-container", "container")),
    **_named("Neutron", "IKEPolicy IPsecPolicy IPsecSiteConnection VPNService", _of("Neutron's VPNs", "network")),
    **_named("Neutron", "Firewall FirewallPolicy FirewallRule", _of("Neutron's firewalls", "network")),
    **_named("Neutron", "L2Gateway L2GatewayConnection NetworkGateway", _of("Neutron's L2 gateways", "network")),
    **_named("Neutron", "FlowClassifier PortChain PortPair PortPairGroup", _of("Neutron's port chains", "network")),
    **_named("Neutron::TaaS", "TapFlow TapService", _of("Neutron's taps", "network")),
    **{f"OS::Neutron::LBaaS::{name}": _retired(f"OS::Octavia::{name}") for name in _LBAAS},
    **{
        f"OS::Neutron::{name}": _retired(f"OS::Octavia::{name}")
        for name in ("HealthMonitor", "LoadBalancer", "Pool", "PoolMember")
    },
    "OS::Aodh::Alarm": Family(
        "Aodh no longer takes this kind of alarm; use `OS::Aodh::GnocchiAggregationByResourcesAlarm` "
        "or `OS::Aodh::PrometheusAlarm`",
        ("alarming",),
    ),
    "OS::Aodh::CombinationAlarm": _retired("OS::Aodh::CompositeAlarm"),
    "OS::Designate::Domain": _retired("OS::Designate::Zone"),
    "OS::Designate::Record": _retired("OS::Designate::RecordSet"),
    "OS::Glance::Image": _retired("OS::Glance::WebImage"),
    "OS::Heat::HARestarter": _retired(),
    "OS::Magnum::Bay": _retired(),
    "OS::Vitrage::Template": _retired(),
    **_named("Monasca", "AlarmDefinition Notification", _retired()),
    **_named("Sahara", "Cluster ClusterTemplate DataSource ImageRegistry Job JobBinary NodeGroupTemplate", _retired()),
    **_named("Senlin", "Cluster Node Policy Profile Receiver", _retired()),
    # Heat's default environment maps these to templates that are installed with Heat.
    "AWS::CloudWatch::Alarm": _shipped("AWS_CloudWatch_Alarm.yaml"),
    "AWS::RDS::DBInstance": _shipped("AWS_RDS_DBInstance.yaml"),
}


def missing_service(name: str, service: str, hint: str = "") -> Invalid:
    return Invalid("missing-service", f"{name} needs the {service} service, which this cloud does not have", hint=hint)


def no_such_type(name: str, known: Iterable[str], services: Collection[str] | None) -> Invalid:
    """The error for a name that is not among the `known` types. `services` is None when there is no cloud."""
    if not name.strip():
        return Invalid(
            "unknown-type", "The type is empty", hint="name a type or a template file; OS::Heat::None makes nothing"
        )
    if (family := LEFT_OUT.get(name)) is None:
        hint = did_you_mean(name, known, f"calor has no such type; {_OTHERWISE}", cutoff=0.9)
    elif family.services and services is not None and not any(each in services for each in family.services):
        return missing_service(name, family.services[0], family.hint)
    else:
        hint = family.hint
    return Invalid("unknown-type", f"The Resource Type ({name}) could not be found.", hint=hint)
