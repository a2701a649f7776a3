terraform {
  required_providers {
    # The name under which the tests put the provider in its mirror.
    openstack = { source = "mirror.invalid/local/openstack" }
  }
}

variable "name" { type = string }
variable "parameters" { type = map(string) }
variable "tags" { type = list(string) }
variable "timeout" { type = number }

locals {
  # The provider sends this file under its full URL, but leaves a relative name in an environment as it is.
  network = "file://${abspath("network.yaml")}"
}

resource "openstack_orchestration_stack_v1" "site" {
  name             = var.name
  template_opts    = { Bin = file("site.yaml") }
  environment_opts = { Bin = yamlencode({ resource_registry = { "Site::Network" = local.network } }) }
  parameters       = var.parameters
  tags             = var.tags
  timeout          = var.timeout
  disable_rollback = true
}

output "stack" {
  value = openstack_orchestration_stack_v1.site
}
