# A workload starts on spot when the reservation is full, and moves to the reservation once that has room.
#
#   queueing apply -f examples/migrate.yaml
#   queueing submit --queue render --name preview --request cpu=8
#   queueing submit --queue render --name film --request cpu=8
#   queueing finish preview
#   queueing get workloads
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: reservation
spec:
  nodeLabels:
    capacity-type: reservation
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: spot
spec:
  nodeLabels:
    capacity-type: spot
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: render-farm
spec:
  namespaceSelector: {}
  concurrentAdmissionPolicy:
    migration:
      mode: TryPreferredFlavors
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: reservation
          resources:
            - {name: cpu, nominalQuota: 8}
        - name: spot
          resources:
            - {name: cpu, nominalQuota: 32}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: default
  name: render
spec:
  clusterQueue: render-farm
