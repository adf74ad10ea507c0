# For `queueing bridge --kind`. Remove from both lists the kinds that it does not gate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: queueing-bridge-other-kinds}
rules:
  - apiGroups: [jobset.x-k8s.io, kubeflow.org, ray.io]
    resources: [jobsets, rayjobs, rayclusters, pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mxjobs, mpijobs]
    verbs: [get, list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: queueing-bridge-other-kinds}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queueing-bridge-other-kinds}
subjects: [{kind: ServiceAccount, namespace: queueing, name: bridge}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: queueing-gate-other-kinds}
spec:
  policyName: queueing-gate
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - apiGroups: [jobset.x-k8s.io, kubeflow.org, ray.io]
        apiVersions: ["*"]
        resources: [jobsets, rayjobs, rayclusters, pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mxjobs, mpijobs]
        operations: [CREATE, UPDATE]
