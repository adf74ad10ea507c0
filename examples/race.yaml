# On-demand and spot race. A workload holds quota on both until one passes the capacity check, and is pinned there.
#
#   queueing apply -f examples/race.yaml
#   queueing submit --queue gpus --name train --request nvidia.com/gpu=8
#   eval "$(queueing env)"
#   curl -sS "$QUEUEING_URL/v1/namespaces/default/workloads/train?waitFor=QuotaReserved&timeout=10" \
#     -H "Authorization: Bearer $QUEUEING_TOKEN"
#   curl -sS "$QUEUEING_URL/v1/namespaces/default/workloads/train/checks/capacity" \
#     -H "Authorization: Bearer $QUEUEING_TOKEN" -H "Content-Type: application/json" \
#     -d '{"state": "Ready", "flavor": "spot"}'
#   queueing get workloads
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
kind: AdmissionCheck
metadata:
  name: capacity
spec:
  controllerName: example.com/provisioner
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: cloud-gpus
spec:
  namespaceSelector: {}
  concurrentAdmissionPolicy:
    migration:
      mode: HoldFirstAdmission
  admissionChecksStrategy:
    admissionChecks:
      - name: capacity
        onFlavors: [on-demand, spot]
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: on-demand
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 8}
        - name: spot
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 8}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata:
  namespace: default
  name: gpus
spec:
  clusterQueue: cloud-gpus
