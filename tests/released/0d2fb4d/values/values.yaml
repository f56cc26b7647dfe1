# The defaults of dcs-gitops. Your own file needs only the keys that differ.
gitopsEnforcement:
  # false renders nothing.
  enabled: false
  # What a refused write meets. deny: it fails. warn: it succeeds, with a warning. audit: only the audit log shows it.
  action: deny
  # When an expression cannot be evaluated. Fail: the action above. Ignore: the write is let through.
  failurePolicy: Fail

  reconciler:
    # flux | argocd | servicenow | other. Only Flux links a write to its Git commit.
    engine: flux
    # Any other engine needs this set to true.
    acknowledgeNoAuditLinkage: false
    # The account that applies what is in Git.
    serviceAccount:
      namespace: flux-system
      name: kustomize-controller
    # {namespace, name}: admitted everywhere, such as helm-controller.
    additionalServiceAccounts: []
    # {namespace, name}: namespace-scoped Argo CD controllers, admitted in the namespaces that they manage.
    tenants: []

  operators:
    # Names of service accounts in the release namespace. Empty admits all of them.
    serviceAccounts: []

  # The ClusterRole that the on-call is bound to.
  breakGlassRole: dcs:admin:break-glass
  # false if the role already exists.
  createBreakGlassRole: true
  # Lets Kubernetes collect owned objects and empty a namespace that is being deleted.
  allowClusterCleanup: true
  # Also guards the deletion of the protected CRDs themselves.
  protectDefinitions: false

  classes:
    engineering:
      # propose-only | read-only | direct-write
      mode: propose-only
      # plural.group, added to the CRDs labelled dcs.io/ownership-class: engineering.
      resources: []
    hybrid:
      mode: direct-write
      resources: []
      # What anyone may still change on a hybrid object.
      mutable:
        annotations: []
        labels: []
        # plural.group: [spec.parameterOverrides]
        fields: {}

  # Rules on content, by name. They bind the reconciler too.
  guardrails: {}
