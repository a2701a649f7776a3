heat_template_version: 2021-04-16
description: A group of web servers and a database with a volume, on a network of their own.

parameters:
  image:
    type: string
    default: cirros
    constraints: [{custom_constraint: glance.image}]
  flavor:
    type: string
    default: m1.tiny
    constraints: [{custom_constraint: nova.flavor}]
  public_network: {type: string, default: public}
  web_count:
    type: number
    default: 2
    constraints: [{range: {min: 0, max: 100}}]
  data_gb: {type: number, default: 1}

resources:
  network:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: network}
      cidr: 192.168.10.0/24
  router:
    type: OS::Neutron::Router
    properties:
      external_gateway_info: {network: {get_param: public_network}}
  uplink:
    type: OS::Neutron::RouterInterface
    properties:
      router: {get_resource: router}
      subnet: {get_resource: subnet}
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 80, port_range_max: 80, remote_ip_prefix: 0.0.0.0/0}
        - {remote_mode: remote_group_id}

  database:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{subnet: {get_resource: subnet}}]
      security_groups: [{get_resource: firewall}]
  data:
    type: OS::Cinder::Volume
    properties:
      size: {get_param: data_gb}
  data_attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: database}
      volume_id: {get_resource: data}

  web:
    type: OS::Heat::ResourceGroup
    depends_on: uplink
    properties:
      count: {get_param: web_count}
      resource_def:
        type: web.yaml
        properties:
          image: {get_param: image}
          network: {get_resource: network}
          firewall: {get_resource: firewall}
          public_network: {get_param: public_network}

outputs:
  urls:
    description: Where the web servers answer.
    value: {get_attr: [web, url]}
  database_address:
    value: {get_attr: [database, first_address]}
