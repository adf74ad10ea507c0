# The sample of `queueing demo --serve`.
apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
objectRetentionPolicies:
  workloads: {afterFinished: 1h}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: reservation}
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
kind: ResourceFlavor
metadata: {name: standard}
spec:
  topologyName: datacentre
  nodeLabels: {pool: standard}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Topology
metadata: {name: datacentre}
spec:
  levels:
    - nodeLabel: example.com/block
    - nodeLabel: example.com/rack
    - nodeLabel: kubernetes.io/hostname
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: capacity}
spec: {controllerName: example.com/provisioner}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: research}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: Cohort
metadata: {name: product}
spec:
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: standard
          resources:
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 256Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: language}
spec:
  cohortName: research
  namespaceSelector: {}
  concurrentAdmissionPolicy:
    migration: {mode: HoldFirstAdmission}
  admissionChecksStrategy:
    admissionChecks:
      - {name: capacity, onFlavors: [on-demand, spot]}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu, memory]
      flavors:
        - name: reservation
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 16}
            - {name: cpu, nominalQuota: 128}
            - {name: memory, nominalQuota: 768Gi}
        - name: on-demand
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 24}
            - {name: cpu, nominalQuota: 192}
            - {name: memory, nominalQuota: 1152Gi}
        - name: spot
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 24}
            - {name: cpu, nominalQuota: 192}
            - {name: memory, nominalQuota: 1152Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: vision}
spec:
  cohortName: research
  namespaceSelector: {}
  queueingStrategy: Backfill
  executionTime: {defaultSeconds: 120}
  preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu, memory]
      flavors:
        - name: reservation
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 32}
            - {name: cpu, nominalQuota: 256}
            - {name: memory, nominalQuota: 1536Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: rendering}
spec:
  cohortName: product
  namespaceSelector: {}
  concurrentAdmissionPolicy:
    migration: {mode: TryPreferredFlavors}
  resourceGroups:
    - coveredResources: [nvidia.com/gpu, cpu, memory]
      flavors:
        - name: reservation
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 8}
            - {name: cpu, nominalQuota: 64}
            - {name: memory, nominalQuota: 384Gi}
        - name: spot
          resources:
            - {name: nvidia.com/gpu, nominalQuota: 16}
            - {name: cpu, nominalQuota: 128}
            - {name: memory, nominalQuota: 768Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: analytics}
spec:
  cohortName: product
  namespaceSelector: {}
  preemption: {withinClusterQueue: LowerPriority, reclaimWithinCohort: Any}
  resourceGroups:
    - coveredResources: [cpu, memory]
      flavors:
        - name: standard
          resources:
            - {name: cpu, nominalQuota: 96, borrowingLimit: 48}
            - {name: memory, nominalQuota: 384Gi}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: language, name: main}
spec: {clusterQueue: language}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: vision, name: main}
spec: {clusterQueue: vision}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: rendering, name: main}
spec: {clusterQueue: rendering}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {namespace: analytics, name: main}
spec: {clusterQueue: analytics}
---
apiVersion: queueing/v1
kind: Budget
metadata: {name: vision}
spec:
  namespace: vision
  period: Day
  limits:
    - {resource: nvidia.com/gpu, hours: 800}
