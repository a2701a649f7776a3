site_name: calor
site_description: Runs OpenStack Heat templates, and shows exactly what an update will do.
use_directory_urls: false # So that links also work when site/ is opened as files.
hooks: [scripts/manual_hooks.py]

theme:
  name: material
  font: false # Web fonts would come from another host.
  icon: {logo: material/fire}
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: deep orange
      accent: deep orange
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: deep orange
      accent: deep orange

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

exclude_docs: reference/tested.json
# The table of types leads to these.
not_in_nav: reference/*.*.*.md

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - Changing a stack safely: changing.md
      - Quota and dependency checks: looking-ahead.md
      - Teams and pipelines: teams.md
      - Shared state: shared-state.md
      - Project files: projects.md
      - Policies: policies.md
      - From Python: python.md
      - Refactoring: refactoring.md
      - Inspecting a stack: inspecting.md
      - Drift: drift.md
      - The console: console.md
      - Editors, hooks and shells: editors.md
      - Groups: groups.md
      - Guests: guests.md
      - Moving from Heat: moving-from-heat.md
      - Operating a server: operating.md
      - Running a cluster: cluster.md
      - Storage, backups and secrets: storage.md
      - Plug-ins: plugins.md
  - References:
      - The command line: commands.md
      - Commands and flags: reference/commands.md
      - Templates: templates.md
      - How resource types behave: types.md
      - Resource types: reference/README.md
      - API: api.md
      - What calor needs from a cloud: clouds.md
      - Compatibility: compatibility.md
      - Limits: limits.md
      - The sandbox: sandbox.md
  - Architecture:
      - How the parts fit: architecture.md
      - Guarantees: guarantees.md
      - Performance: performance.md
      - Developing: developing.md
