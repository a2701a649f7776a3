"""Types that guests take part in: wait conditions, software deployments, and their credentials."""

from calor.resources.software import (
    conditions,
    configs,
    deployed_server,
    deployment_groups,
    deployments,
    handles,
    users,
)
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    conditions.AwsWaitCondition,
    conditions.SwiftSignal,
    conditions.WaitCondition,
    configs.SoftwareComponent,
    configs.StructuredConfig,
    deployed_server.DeployedServer,
    deployment_groups.SoftwareDeploymentGroup,
    deployment_groups.SoftwareDeployments,
    deployment_groups.StructuredDeploymentGroup,
    deployment_groups.StructuredDeployments,
    deployments.SoftwareDeployment,
    deployments.StructuredDeployment,
    handles.AwsHandle,
    handles.SwiftSignalHandle,
    handles.UpdateHandle,
    handles.WaitConditionHandle,
    users.AccessKey,
    users.AccessPolicy,
    users.User,
]
