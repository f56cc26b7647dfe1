# Layer this over production.yaml: no proposals, named operators only, batches partly in Git, and guardrails.
gitopsEnforcement:
  protectDefinitions: true
  reconciler:
    additionalServiceAccounts:
      - namespace: flux-system
        name: helm-controller
  operators:
    serviceAccounts: [batch-operator]
  classes:
    engineering:
      mode: read-only
    hybrid:
      mode: propose-only
      mutable:
        annotations: [dcs.io/command]
        fields:
          batches.batch.dcs.io: [spec.parameterOverrides, spec.schedule.priority]
  guardrails:
    workloads:
      resources: [pods]
      excludedNamespaces: [kube-system]
      exemptGroups: ["dcs.io:break-glass"]
      approvedRegistries:
        field:
          - spec.containers[*].image
          - spec.initContainers[*].image
          - spec.ephemeralContainers[*].image
        registries: [registry.example.com/plant]
    units:
      resources: [units.physical.dcs.io]
      exemptUsers: ["system:serviceaccount:dcs-system:batch-operator"]
      requiredLabels: [dcs.io/area]
      resourceLimits:
        field: spec.controller.limits
        max: {cpu: "2", memory: 1Gi}
      validations:
        - expression: object.?spec.?replicas.orValue(1) <= 4
          message: A unit has at most four controllers
