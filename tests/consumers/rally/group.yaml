heat_template_version: "2018-08-31"
description: A group whose members are nested stacks.

parameters:
  count: {type: number, default: 2}
  length: {type: number, default: 8}

resources:
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def:
        type: Test::Member
        properties:
          length: {get_param: length}

outputs:
  words:
    value: {get_attr: [group, word]}
