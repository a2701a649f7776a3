heat_template_version: 2021-04-16
description: A stack's identity is the same in every update, at every depth, so what holds it is left alone.

parameters:
  colour: {type: string, default: red}

resources:
  layer:
    type: layer.yaml
    properties:
      Colour: {get_param: colour}
      Parent: {get_param: OS::stack_id}

outputs:
  identity:
    value: {get_attr: [layer, Identity]}
