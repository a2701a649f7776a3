state: swift://calor-state

stacks:
  network:
    template: network.yaml
  app:
    template: app.yaml
    parameters_from: [network]
    parameter_env: {admin_password: ADMIN_PASSWORD}

stages:
  dev:
    cloud: dev
  staging:
    cloud: staging
  prod:
    cloud: prod
    parameters: {flavor: m1.small}
