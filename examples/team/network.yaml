heat_template_version: 2021-04-16

resources:
  network:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_resource: network}, cidr: 10.1.0.0/24}

outputs:
  subnet: {value: {get_resource: subnet}}
