# Rally renders this file with Jinja, and reads the templates from the current folder.
{% set group = 'files: [member.yaml], environment: {resource_registry: {"Test::Member": member.yaml}}' %}
{% set workloads = [
  ("create_and_list_stack", "template_path: site.yaml"),
  ("create_and_delete_stack", "template_path: site.yaml"),
  ("create_and_delete_stack", "template_path: group.yaml, " ~ group),
  ("create_check_delete_stack", "template_path: site.yaml"),
  ("create_suspend_resume_delete_stack", "template_path: site.yaml"),
  ("create_snapshot_restore_delete_stack", "template_path: site.yaml"),
  ("create_snapshot_restore_delete_stack", "template_path: group.yaml, " ~ group),
  ("create_update_delete_stack",
   "template_path: site.yaml, updated_template_path: site.yaml, updated_parameters: {flavor: m1.small, size: 2}"),
  ("create_update_delete_stack",
   "template_path: group.yaml, updated_template_path: group.yaml, updated_parameters: {count: 3, length: 9}, " ~ group),
  ("create_update_delete_stack", "template_path: group.yaml, updated_template_path: site.yaml, " ~ group),
  ("create_stack_and_scale", "template_path: scaling.yaml, output_key: grow, delta: 1"),
  ("create_stack_and_scale", "template_path: scaling.yaml, output_key: shrink, delta: -1"),
  ("create_stack_and_show_output", "template_path: site.yaml, output_key: address"),
  ("create_stack_and_show_output_via_API", "template_path: group.yaml, output_key: words, " ~ group),
  ("create_stack_and_list_output", "template_path: site.yaml"),
  ("create_stack_and_list_output_via_API", "template_path: group.yaml, " ~ group),
] %}
version: 2
title: Heat's scenarios
subtasks:
{% for scenario, arguments in workloads %}
  - title: {{ scenario }}
    scenario:
      HeatStacks.{{ scenario }}: { {{ arguments }} }
    runner: {constant: {times: 2, concurrency: 2}}
    sla: {failure_rate: {max: 0}}
{% endfor %}
{% for scenario in ("list_stacks_and_resources", "list_stacks_and_events") %}
  - title: {{ scenario }}
    scenario:
      HeatStacks.{{ scenario }}: {}
    contexts: {stacks: {stacks_per_tenant: 2, resources_per_stack: 5}}
    runner: {constant: {times: 2, concurrency: 2}}
    sla: {failure_rate: {max: 0}}
{% endfor %}
  - title: validate_heat
    scenario:
      Authenticate.validate_heat: {repetitions: 2}
    runner: {constant: {times: 2, concurrency: 2}}
    sla: {failure_rate: {max: 0}}
