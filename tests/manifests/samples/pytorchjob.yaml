apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: resnet
  labels: {kueue.x-k8s.io/queue-name: team}
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 3
      restartPolicy: OnFailure
      template:
        spec:
          containers:
            - name: main
              image: example.com/train:1
              resources: {requests: {cpu: 2}}
    Master:
      template:
        spec:
          containers:
            - name: main
              image: example.com/train:1
              resources: {requests: {cpu: 1}}
