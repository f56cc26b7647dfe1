# Run with `dcs-gitops test`. Paths are relative to this file.
suiteVersion: 1
values:
  - values/production.yaml
crds:
  - fixtures/crds
kubeVersion: "1.34"
namespace: dcs-system
releaseName: cloud-native-dcs
requesters:
  break-glass:
    groups:
      - "dcs.io:break-glass"
    user: "dcs.io:break-glass"
  engineer:
    groups:
      - engineers
    user: "engineer@example.com"
  operator:
    serviceAccount: dcs-system/any-operator
  reconciler:
    serviceAccount: flux-system/kustomize-controller
cases:
  - name: "create an empty Site: denied"
    as: [engineer]
    operation: create
    object: {apiVersion: physical.dcs.io/v1, kind: Site, metadata: {name: example}}
    expect: denied
  - name: "create an empty Site: admitted"
    as: [reconciler, operator, break-glass]
    operation: create
    object: {apiVersion: physical.dcs.io/v1, kind: Site, metadata: {name: example}}
    expect: admitted
  - name: "delete an empty Site: denied"
    as: [engineer]
    operation: delete
    object: {apiVersion: physical.dcs.io/v1, kind: Site, metadata: {name: example}}
    expect: denied
  - name: "delete an empty Site: admitted"
    as: [reconciler, operator, break-glass]
    operation: delete
    object: {apiVersion: physical.dcs.io/v1, kind: Site, metadata: {name: example}}
    expect: admitted
