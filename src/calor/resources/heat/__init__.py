"""Types that live in calor itself."""

from calor.resources.heat.configs import CloudConfig, MultipartMime, SoftwareConfig
from calor.resources.heat.groups import ResourceChain, ResourceGroup
from calor.resources.heat.policies import ScalingPolicy
from calor.resources.heat.remote_stack import RemoteStack
from calor.resources.heat.scaling import AutoScalingGroup
from calor.resources.heat.stack import InlineStack
from calor.resources.heat.timed import Delay, TestResource
from calor.resources.heat.values import NoneResource, RandomString, ValueResource
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    AutoScalingGroup,
    CloudConfig,
    Delay,
    InlineStack,
    MultipartMime,
    NoneResource,
    RandomString,
    RemoteStack,
    ResourceChain,
    ResourceGroup,
    ScalingPolicy,
    SoftwareConfig,
    TestResource,
    ValueResource,
]
