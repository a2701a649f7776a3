heat_template_version: 2021-04-16
description: A greeting and a password. It makes nothing in the cloud.

parameters:
  name: {type: string, default: world}

resources:
  greeting:
    type: OS::Heat::Value
    properties:
      value: {list_join: [", ", [Hello, {get_param: name}]]}
  password:
    type: OS::Heat::RandomString
    properties: {length: 20}

outputs:
  greeting: {value: {get_attr: [greeting, value]}}
  password: {value: {get_attr: [password, value]}}
