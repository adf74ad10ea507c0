# A queue with quota and no machines, for `queueing provisioner`. See docs/how-to/provision-machines.md.
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: machines}
spec:
  controllerName: queueing/provisioner
  timeoutSeconds: 600
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: on-demand}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: spot}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: cloud}
spec:
  namespaceSelector: {}
  concurrentAdmissionPolicy:
    migration: {mode: HoldFirstAdmission}
  admissionChecksStrategy:
    admissionChecks: [{name: machines}]
  resourceGroups:
  - coveredResources: [cpu]
    flavors:
    - name: on-demand
      resources: [{name: cpu, nominalQuota: 16}]
    - name: spot
      resources: [{name: cpu, nominalQuota: 16}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: default, name: cloud}
spec: {clusterQueue: cloud}
