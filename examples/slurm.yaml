# Two queues in place of a Slurm site's partitions. docs/how-to/simulate.md replays examples/sacct.txt against them.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: standard
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: site
spec:
  namespaceSelector: {}
  queueingStrategy: Backfill
  resourceGroups:
    - coveredResources: [cpu, memory, nvidia.com/gpu]
      flavors:
        - name: standard
          resources:
            - {name: cpu, nominalQuota: 2048}
            - {name: memory, nominalQuota: 4000Gi}
            - {name: nvidia.com/gpu, nominalQuota: 4}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: physics
  name: batch
spec:
  clusterQueue: site
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: default
  name: gpus
spec:
  clusterQueue: site
