heat_template_version: 2021-04-16

parameters:
  title: {type: string, default: Back Office}

resources:
  slug:
    type: Example::Slug
    properties:
      text: {get_param: title}
  network:
    type: Example::Network
    properties:
      name: {get_attr: [slug, value]}
      description: {get_param: title}

outputs:
  name:
    value: {get_attr: [network, show, name]}
  description:
    value: {get_attr: [network, show, description]}
  packet_size:
    value: {get_attr: [network, packet_size]}
