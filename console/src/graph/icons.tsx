// An icon for each kind of resource.

import {
  BellRing,
  Box,
  Boxes,
  Cable,
  Container,
  Database,
  FileCode,
  Globe,
  HardDrive,
  Hourglass,
  KeyRound,
  Layers,
  Link,
  type LucideIcon,
  Network,
  Plug,
  Router,
  Scaling,
  Server,
  Shield,
  Signpost,
  Split,
  Users,
  Variable,
} from "lucide-preact";

// The first pattern that fits a type's name chooses its icon.
const ICONS: [RegExp, LucideIcon][] = [
  [/SecurityGroup|Firewall|RBAC/, Shield],
  [/Attachment|Association|RouterInterface/, Link],
  [/ScalingPolicy/, Scaling],
  [/Software|Structured|CloudConfig|MultipartMime|LaunchConfiguration/, FileCode],
  [/::Keystone::|::IAM::(?!AccessKey)/, Users],
  [/Group$|ResourceChain/, Boxes],
  [/Octavia|LoadBalancer|LBaaS/, Split],
  [/::(Server|Instance)$|DeployedServer/, Server],
  [/Cinder|Volume|Manila|Glance/, HardDrive],
  [/FloatingIP|EIP/, Globe],
  [/Port$|NetworkInterface|Trunk/, Plug],
  [/Route|Gateway/, Router],
  [/Subnet/, Cable],
  [/::Neutron::|VPC/, Network],
  [/KeyPair|Barbican|RandomString|AccessKey/, KeyRound],
  [/WaitCondition|Signal|Delay/, Hourglass],
  [/Aodh|Alarm/, BellRing],
  [/Designate/, Signpost],
  [/Swift|S3|Magnum|Zun/, Container],
  [/Trove/, Database],
  [/::Value$/, Variable],
];
const ALL = [...ICONS.map(([, icon]) => icon), Layers, Box];

interface Typed {
  type: string;
  nested: boolean;
  group?: boolean;
}

function indexOf({ type, nested, group }: Typed): number {
  if (nested) return ALL.indexOf(group ? Boxes : Layers);
  const found = ICONS.findIndex(([pattern]) => pattern.test(type));
  return found < 0 ? ALL.indexOf(Box) : found;
}

export function TypeIcon({ of }: { of: Typed }) {
  const Icon = ALL[indexOf(of)];
  return <Icon size={20} aria-hidden />;
}

/** The graph defines each icon once, and its nodes refer to them. */
export const IconDefinitions = () => (
  <>{ALL.map((Icon, index) => <Icon key={index} id={`icon-${index}`} size={20} />)}</>
);
export const iconReference = (of: Typed): string => `#icon-${indexOf(of)}`;
