heat_template_version: "2018-08-31"
description: Servers on a network of their own.

parameters:
  flavor: {type: string}
  servers: {type: number}
  resolvers: {type: comma_delimited_list}
  labels: {type: json}
  fail: {type: boolean}

resources:
  network:
    type: Site::Network
    properties:
      resolvers: {get_param: resolvers}
  servers:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: servers}
      resource_def:
        type: OS::Nova::Server
        properties:
          image: cirros
          flavor: {get_param: flavor}
          metadata: {get_param: labels}
          networks: [{subnet: {get_attr: [network, subnet]}}]
  motto:
    type: OS::Heat::TestResource
    properties:
      value: {get_file: motto.txt}
      fail: {get_param: fail}

outputs:
  motto:
    description: What the file says.
    value: {get_attr: [motto, output]}
  servers:
    value: {list_join: [",", {get_attr: [servers, refs]}]}
