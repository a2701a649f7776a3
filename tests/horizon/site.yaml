heat_template_version: 2021-04-16
description: A small site, with a parameter for each kind of field that Horizon draws.

parameters:
  # Not a glance.image: Horizon's client needs Glance's schemas to list images, and the sandbox has none.
  image: {type: string, label: Image}
  flavor: {type: string, label: Flavor, constraints: [custom_constraint: nova.flavor]}
  network: {type: string, label: Network, constraints: [custom_constraint: neutron.network]}
  key: {type: string, label: Key, constraints: [custom_constraint: nova.keypair]}
  tier: {type: string, label: Tier, default: test, constraints: [allowed_values: [test, live]]}
  copies: {type: number, label: Copies, default: 2, constraints: [range: {min: 1, max: 5}]}
  public: {type: boolean, label: Public, default: false}
  zones: {type: comma_delimited_list, label: Zones, default: "east,west"}
  labels: {type: json, label: Labels, default: {team: web}}
  secret: {type: string, label: Secret, hidden: true, constraints: [length: {min: 4}]}

resources:
  port:
    type: OS::Neutron::Port
    properties: {network: {get_param: network}}
  web:
    type: OS::Nova::Server
    metadata: {role: front}
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      key_name: {get_param: key}
      networks: [port: {get_resource: port}]
  notes:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: copies}
      resource_def: {type: OS::Heat::Value, properties: {value: note %index%}}

outputs:
  address:
    description: Where the server listens.
    value: {get_attr: [port, fixed_ips, 0, ip_address]}
  given:
    value: [get_param: tier, get_param: copies, get_param: public, get_param: zones, get_param: labels]
