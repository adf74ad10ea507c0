# Three flavors, best first. A workload takes the best one that has room, and stays there.
#
#   queueing apply -f examples/quickstart.yaml
#   queueing submit --queue team --name first --request cpu=4
#   queueing submit --queue team --name second --request cpu=4
#   queueing finish first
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
  name: on-demand
spec:
  nodeLabels:
    capacity-type: on-demand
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
  name: research
spec:
  namespaceSelector: {}
  concurrentAdmissionPolicy:
    migration:
      mode: HoldFirstAdmission
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: reservation
          resources:
            - {name: cpu, nominalQuota: 4}
            - {name: memory, nominalQuota: 16Gi}
        - name: on-demand
          resources:
            - {name: cpu, nominalQuota: 8}
            - {name: memory, nominalQuota: 32Gi}
        - name: spot
          resources:
            - {name: cpu, nominalQuota: 16}
            - {name: memory, nominalQuota: 64Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: default
  name: team
spec:
  clusterQueue: research
