heat_template_version: 2021-04-16
description: One web server with a public address.

parameters:
  image: {type: string}
  flavor: {type: string, default: m1.tiny}
  network: {type: string}
  firewall: {type: string}
  public_network: {type: string}

resources:
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}
      security_groups: [{get_param: firewall}]
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      networks: [{port: {get_resource: port}}]
      user_data_format: RAW
      user_data: {get_file: serve.sh}
  address:
    type: OS::Neutron::FloatingIP
    properties:
      floating_network: {get_param: public_network}
      port_id: {get_resource: port}

outputs:
  url:
    value:
      make_url: {scheme: http, host: {get_attr: [address, floating_ip_address]}}
