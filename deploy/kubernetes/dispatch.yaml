# Lets the bridge create Jobs in one namespace. Apply it with -n to each that `queueing bridge --namespace` leads to.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: queueing-bridge-dispatch}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: queueing-bridge-dispatch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: queueing-bridge-dispatch}
subjects: [{kind: ServiceAccount, namespace: queueing, name: bridge}]
