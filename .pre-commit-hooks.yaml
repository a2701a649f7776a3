- id: calor-check
  name: calor check
  description: Checks Heat templates, offline.
  language: python
  # -P keeps the checked repository's own Python files from being imported.
  entry: python -P -m calor.cli.hook
  files: \.(ya?ml|json|template|hot)$
  # One process sees all the files, so a nested template's mistake is reported once.
  require_serial: true
