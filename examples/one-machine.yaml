# One queue for whichever agents there are. Their machines limit the work before this quota does.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: any}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: everyone}
spec:
  namespaceSelector: {}
  resourceGroups:
  - coveredResources: [cpu, memory, nvidia.com/gpu]
    flavors:
    - name: any
      resources:
      - {name: cpu, nominalQuota: 1024}
      - {name: memory, nominalQuota: 16Ti}
      - {name: nvidia.com/gpu, nominalQuota: 64}
---
# A LocalQueue of this name takes the workloads that name none.
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: default, name: default}
spec: {clusterQueue: everyone}
