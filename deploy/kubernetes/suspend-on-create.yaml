# Suspends labelled work as it is created, so that its manifest need not say so. Kubernetes 1.34 has this API in beta:
# it needs --feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: queueing-suspend}
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: kueue.x-k8s.io/queue-name, operator: Exists}]
    resourceRules:
      - apiGroups: [batch, jobset.x-k8s.io, kubeflow.org, ray.io, trainer.kubeflow.org, workload.codeflare.dev]
        apiVersions: ["*"]
        # Remove the kinds that no bridge gates, or labelled work of theirs never starts.
        resources: [jobs, jobsets, rayjobs, rayclusters, pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mxjobs, mpijobs, trainjobs, appwrappers]
        operations: [CREATE]
  matchConditions:
    - name: not-part-of-other-work
      expression: >-
        !object.metadata.?ownerReferences.orValue([]).exists(each, each.?controller.orValue(false) && each.kind in
          ['JobSet', 'RayJob', 'RayCluster', 'PyTorchJob', 'TFJob', 'XGBoostJob', 'PaddleJob', 'JAXJob', 'MXJob', 'MPIJob', 'TrainJob', 'AppWrapper'])
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          request.resource.group != 'kubeflow.org' ? [JSONPatch{op: 'add', path: '/spec/suspend', value: true}] :
          has(object.spec.runPolicy) ? [JSONPatch{op: 'add', path: '/spec/runPolicy/suspend', value: true}] :
          [JSONPatch{op: 'add', path: '/spec/runPolicy', value: {'suspend': true}}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: queueing-suspend}
spec: {policyName: queueing-suspend}
