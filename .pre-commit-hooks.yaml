- id: opgen-build-check
  name: opgen build --check
  description: Fails if the generated package does not match the specs.
  entry: opgen build --check
  language: python
  # A commit that only deletes a spec has no files to pass, and makes the package stale too.
  always_run: true
  pass_filenames: false
