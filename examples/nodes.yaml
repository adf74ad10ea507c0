# Six machines in three racks. A workload is admitted only when its pods have nodes, and is told which.
#
#   queueing apply -f examples/nodes.yaml
#   queueing submit --queue cluster --name mesh --count 3 --request cpu=8 --require-topology example.com/rack
#   queueing submit --queue cluster --name serve --count 2 --request cpu=4 --min-availability 0.999
#   queueing submit --queue cluster --name wide --count 4 --request cpu=8 --require-topology example.com/rack
#   queueing get nodes
#   queueing explain wide
#   queueing drain b1
#   queueing get workloads -o wide
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata:
  name: racks
spec:
  levels:  # From the widest down.
    - nodeLabel: example.com/rack
    - nodeLabel: kubernetes.io/hostname
---
# Its nodes are those that have its nodeLabels, and a label for each level of its topology.
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: metal
spec:
  topologyName: racks
  nodeLabels:
    example.com/pool: metal
  availability: 0.99  # Of each node that declares none.
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: cluster
spec:
  namespaceSelector: {}
  preemption:
    withinClusterQueue: LowerPriority
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: metal
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 256Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: default
  name: cluster
spec:
  clusterQueue: cluster
---
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels: {example.com/pool: metal, example.com/rack: a}
status:
  allocatable: {cpu: 8, memory: 32Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  labels: {example.com/pool: metal, example.com/rack: a}
status:
  allocatable: {cpu: 8, memory: 32Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: a3
  labels: {example.com/pool: metal, example.com/rack: a}
status:
  allocatable: {cpu: 8, memory: 32Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels: {example.com/pool: metal, example.com/rack: b}
spec:
  availability: 0.9995
status:
  allocatable: {cpu: 8, memory: 32Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels: {example.com/pool: metal, example.com/rack: b}
spec:
  availability: 0.9995
status:
  allocatable: {cpu: 8, memory: 32Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: c1
  labels: {example.com/pool: metal, example.com/rack: c}
status:
  allocatable: {cpu: 24, memory: 96Gi}
