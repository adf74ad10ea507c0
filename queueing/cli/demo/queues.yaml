apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: machines}
spec: {controllerName: queueing/provisioner, timeoutSeconds: 120}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: on-demand}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: spot-east}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: spot-west}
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
          resources: [{name: cpu, nominalQuota: 8}]
        - name: spot-east
          resources: [{name: cpu, nominalQuota: 8}]
        - name: spot-west
          resources: [{name: cpu, nominalQuota: 8}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: default, name: cloud}
spec: {clusterQueue: cloud}
