# Layered values are valid only together, so no hook is given the changed files: name yours under `args`.
# They run on every commit, because deleting a CRD changes the policy too.
- id: dcs-gitops-validate
  name: dcs-gitops validate
  description: Check the values, as layered by the -f flags in args
  entry: dcs-gitops validate
  args: [-f, values.yaml]
  language: rust
  pass_filenames: false
  always_run: true
- id: dcs-gitops-render-check
  name: dcs-gitops render --check
  description: Fail when the committed manifests are stale
  entry: dcs-gitops render --check
  args: [-f, values.yaml, --crds, crds.yaml, --output-dir, enforcement]
  language: rust
  pass_filenames: false
  always_run: true
- id: dcs-gitops-test
  name: dcs-gitops test
  description: Run the suites in the repository, or those in args
  entry: dcs-gitops test
  language: rust
  pass_filenames: false
  always_run: true
