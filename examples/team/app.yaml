heat_template_version: 2021-04-16

parameters:
  subnet: {type: string}
  admin_password: {type: string, hidden: true}
  flavor: {type: string, default: m1.tiny}

resources:
  web:
    type: OS::Nova::Server
    properties:
      image: cirros
      flavor: {get_param: flavor}
      admin_pass: {get_param: admin_password}
      networks: [{subnet: {get_param: subnet}}]

outputs:
  address: {value: {get_attr: [web, first_address]}}
