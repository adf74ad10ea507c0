# For `queueing bridge --kind`. Remove from both lists the kinds that it does not gate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: queueing-bridge-other-kinds}
rules:
  - apiGroups: [jobset.x-k8s.io, kubeflow.org, ray.io, trainer.kubeflow.org, workload.codeflare.dev]
    resources: [jobsets, rayjobs, rayclusters, pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mxjobs, mpijobs, trainjobs, appwrappers]
    verbs: [get, list, watch, patch]
  # A TrainJob's pod templates are in its runtime.
  - {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes, trainingruntimes], verbs: [get]}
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
      - apiGroups: [jobset.x-k8s.io, kubeflow.org, ray.io, trainer.kubeflow.org, workload.codeflare.dev]
        apiVersions: ["*"]
        resources: [jobsets, rayjobs, rayclusters, pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mxjobs, mpijobs, trainjobs, appwrappers]
        operations: [CREATE, UPDATE]
