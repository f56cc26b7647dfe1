# Written by dcs-gitops as engineering-policy.yaml. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cloud-native-dcs-engineering
  labels:
    app.kubernetes.io/component: gitops-enforcement
    app.kubernetes.io/instance: cloud-native-dcs
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups: [physical.dcs.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources:
          - "sites/*"
          - "units/*"
      - apiGroups: [recipe.dcs.io]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources:
          - "masterrecipes/*"
  variables:
    - name: user
      expression: request.userInfo.?username.orValue('')
    - name: groups
      expression: request.userInfo.?groups.orValue([])
    - name: changedFields
      expression: |-
        dyn(object).filter(key, dyn(object)[?key] != dyn(oldObject)[?key]) +
        dyn(oldObject).filter(key, !(key in dyn(object)))
    - name: newMetadata
      expression: dyn(object).?metadata.orValue({})
    - name: oldMetadata
      expression: dyn(oldObject).?metadata.orValue({})
    - name: changedMetadata
      expression: |-
        variables.newMetadata.filter(key, variables.newMetadata[?key] != variables.oldMetadata[?key]) +
        variables.oldMetadata.filter(key, !(key in variables.newMetadata))
    - name: changesOnlyMetadata
      expression: |-
        request.operation == 'UPDATE' && variables.changedFields.all(key, key == 'metadata')
    - name: changesOnlyBookkeeping
      expression: |-
        variables.changesOnlyMetadata &&
        variables.changedMetadata.all(key, key in ['finalizers', 'ownerReferences', 'managedFields'])
    - name: isReconciler
      expression: |-
        variables.user in ['system:serviceaccount:flux-system:kustomize-controller']
    - name: isOperator
      expression: |-
        'system:serviceaccounts:dcs-system' in variables.groups
    - name: isBreakGlass
      expression: |-
        'dcs.io:break-glass' in variables.groups
    - name: isMasters
      expression: |-
        'system:masters' in variables.groups
    - name: deletesOwnedObject
      expression: |-
        request.operation == 'DELETE' && dyn(oldObject).?metadata.?ownerReferences[?0].hasValue()
    - name: isGarbageCollection
      expression: |-
        variables.user in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'] &&
        (variables.deletesOwnedObject || variables.changesOnlyBookkeeping)
    - name: deletesInTerminatingNamespace
      expression: |-
        request.operation == 'DELETE' && namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp)
    - name: isNamespaceCleanup
      expression: |-
        variables.user in ['system:serviceaccount:kube-system:namespace-controller', 'system:kube-controller-manager'] &&
        variables.deletesInTerminatingNamespace
    - name: isUnchanged
      expression: |-
        object == oldObject
    - name: mayWrite
      expression: |-
        variables.isReconciler ||
        variables.isOperator ||
        variables.isBreakGlass ||
        variables.isMasters ||
        variables.isGarbageCollection ||
        variables.isNamespaceCleanup ||
        variables.isUnchanged
  validations:
    - expression: variables.mayWrite
      message: "Engineering CRD writes require a ChangeRequest in propose-only mode. Change it in Git. In an emergency, use the ClusterRole dcs:admin:break-glass."
      reason: Forbidden
  auditAnnotations:
    - key: bypass
      valueExpression: |-
        variables.isBreakGlass ? 'break-glass' : variables.isMasters ? 'system:masters' : ''
