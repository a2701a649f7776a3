"""Cinder types."""

from calor.resources.cinder.attachment import VolumeAttachment
from calor.resources.cinder.names import BACKUP, SNAPSHOT
from calor.resources.cinder.qos import QoSAssociation, QoSSpecs
from calor.resources.cinder.quota import Quota
from calor.resources.cinder.volume import Volume
from calor.resources.cinder.volume_type import EncryptedVolumeType, VolumeType
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    EncryptedVolumeType,
    QoSAssociation,
    QoSSpecs,
    Quota,
    Volume,
    VolumeAttachment,
    VolumeType,
]
# The kinds of name that no type declares.
LOOKUPS = [BACKUP, SNAPSHOT]
