# Written by dcs-gitops as engineering-binding.yaml. Do not edit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cloud-native-dcs-engineering
  labels:
    app.kubernetes.io/component: gitops-enforcement
    app.kubernetes.io/instance: cloud-native-dcs
spec:
  policyName: cloud-native-dcs-engineering
  validationActions: [Deny, Audit]
