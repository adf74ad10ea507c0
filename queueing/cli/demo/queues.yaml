apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: reservation
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: on-demand
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata:
  name: spot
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
  name: training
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
        - name: reservation
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 8}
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
  name: training
spec:
  clusterQueue: training
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata:
  name: rendering
spec:
  namespaceSelector: {}
  concurrentAdmissionPolicy:
    migration:
      mode: TryPreferredFlavors
  resourceGroups:
    - coveredResources: [nvidia.com/gpu]
      flavors:
        - name: reservation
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
  name: rendering
spec:
  clusterQueue: rendering
