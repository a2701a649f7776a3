parameters:
  flavor: m1.small
  web_count: 6
  data_gb: 2
