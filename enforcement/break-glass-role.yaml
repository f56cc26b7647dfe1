# Written by dcs-gitops as break-glass-role.yaml. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "dcs:admin:break-glass"
  labels:
    app.kubernetes.io/component: gitops-enforcement
    app.kubernetes.io/instance: cloud-native-dcs
rules:
  - apiGroups: [physical.dcs.io]
    resources:
      - sites
      - sites/scale
      - sites/status
      - units
      - units/scale
      - units/status
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [recipe.dcs.io]
    resources:
      - masterrecipes
      - masterrecipes/scale
      - masterrecipes/status
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [users, groups]
    resourceNames: ["dcs.io:break-glass"]
    verbs: [impersonate]
