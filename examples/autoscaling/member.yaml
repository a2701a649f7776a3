heat_template_version: 2021-04-16
description: One web server. It joins the pool once it is up, and leaves before it is deleted.

parameters:
  image: {type: string}
  flavor: {type: string}
  network: {type: string}
  subnet: {type: string}
  firewall: {type: string}
  pool: {type: string}
  server_group: {type: string, description: What the alarms find its measures by.}

resources:
  server:
    type: OS::Nova::Server
    properties:
      image: {get_param: image}
      flavor: {get_param: flavor}
      flavor_update_policy: REPLACE
      networks: [{network: {get_param: network}}]
      security_groups: [{get_param: firewall}]
      metadata: {metering.server_group: {get_param: server_group}}
      user_data_format: RAW
      user_data: |
        #!/bin/sh
        while true; do printf 'HTTP/1.0 200 OK\r\n\r\n%s\n' "$(hostname)" | nc -l -p 8080; done &

  member:
    type: OS::Octavia::PoolMember
    properties:
      pool: {get_param: pool}
      subnet: {get_param: subnet}
      address: {get_attr: [server, networks, {get_param: network}, 0]}
      protocol_port: 8080
