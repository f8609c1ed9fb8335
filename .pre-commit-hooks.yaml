- id: hemicycle-review
  name: Hemicycle review
  description: Has a panel of models review the staged changes. Each commit costs money.
  entry: hemicycle review --staged
  args: [--fail-on, high]
  language: python
  pass_filenames: false
  require_serial: true
  verbose: true
  stages: [pre-commit]
