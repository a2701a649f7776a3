heat_template_version: "2018-08-31"

parameters:
  length: {type: number}

resources:
  word:
    type: OS::Heat::RandomString
    properties:
      length: {get_param: length}

outputs:
  word:
    value: {get_attr: [word, value]}
