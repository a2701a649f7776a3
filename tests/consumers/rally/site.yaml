heat_template_version: "2018-08-31"
description: A server with a volume, a security group and a floating IP.

parameters:
  flavor: {type: string, default: m1.tiny}
  size: {type: number, default: 1}

resources:
  firewall:
    type: OS::Neutron::SecurityGroup
    properties:
      rules: [{protocol: tcp, port_range_min: 22, port_range_max: 22}]
  port:
    type: OS::Neutron::Port
    properties:
      network: private
      security_groups: [{get_resource: firewall}]
  server:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: {get_param: flavor}
      networks: [{port: {get_resource: port}}]
  address:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: public
      port_id: {get_resource: port}
  volume:
    type: OS::Cinder::Volume
    properties:
      size: {get_param: size}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      instance_uuid: {get_resource: server}
      volume_id: {get_resource: volume}

outputs:
  address:
    value: {get_attr: [address, floating_ip_address]}
