apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: finetune
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  runtimeRef: {name: torch}
  trainer:
    numNodes: 4
    resourcesPerNode: {requests: {cpu: 3}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata: {name: torch}
spec:
  mlPolicy: {numNodes: 2, torch: {}}
  template:
    spec:
      replicatedJobs:
        - name: dataset-initializer
          template:
            spec:
              template:
                spec:
                  containers:
                    - name: main
                      image: example.com/train:1
                      resources: {requests: {cpu: 250m}}
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              template:
                spec:
                  containers:
                    - name: node
                      image: example.com/train:1
                      resources: {requests: {cpu: 1, memory: 1Gi}}
