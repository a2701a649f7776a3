heat_template_version: "2018-08-31"

parameters:
  resolvers: {type: comma_delimited_list}

resources:
  network:
    type: OS::Neutron::Net
  subnet:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: network}
      cidr: 10.8.0.0/24
      dns_nameservers: {get_param: resolvers}

outputs:
  subnet:
    value: {get_resource: subnet}
