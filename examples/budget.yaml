# The namespace `vision` may use 100 GPU-hours a month. A workload holds the cost of its time limit until it ends.
#
#   queueing apply -f examples/budget.yaml
#   queueing submit -n vision --queue metered --name pretrain --request nvidia.com/gpu=8
#   queueing submit -n vision --queue metered --name tune --request nvidia.com/gpu=4
#   queueing explain -n vision tune
#   queueing finish -n vision pretrain
#   queueing describe budget vision
#   queueing usage
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: h100
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: metered-gpus
spec:
  namespaceSelector: {}
  executionTime:
    defaultSeconds: 36000 # 10 hours, so pretrain holds 80 GPU-hours, and tune must wait for its 40.
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: h100
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 16}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: vision
  name: metered
spec:
  clusterQueue: metered-gpus
---
apiVersion: queueing/v1
kind: Budget
metadata:
  name: vision
spec:
  namespace: vision
  period: Month
  limits:
    - {resource: nvidia.com/gpu, hours: 100}
