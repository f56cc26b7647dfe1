# Written by dcs-gitops as kustomization.yaml. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - engineering-policy.yaml
  - engineering-binding.yaml
  - break-glass-role.yaml
