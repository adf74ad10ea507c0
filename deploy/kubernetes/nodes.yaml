# For `queueing bridge --mirror-nodes`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: queueing-bridge-nodes}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: queueing-bridge-nodes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queueing-bridge-nodes}
subjects: [{kind: ServiceAccount, namespace: queueing, name: bridge}]
