# The account of `queueing bridge`, the rights that it needs to gate Jobs, and the rules that make it the only one who
# can start them. See docs/how-to/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata: {name: queueing}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: queueing, name: bridge}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: queueing-bridge}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, patch]}
  # A Job's template can be restored only once its startTime is cleared.
  - {apiGroups: [batch], resources: [jobs/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Its uid tells this cluster from others.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: queueing-bridge}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: queueing-bridge}
subjects: [{kind: ServiceAccount, namespace: queueing, name: bridge}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: queueing-gate}
spec:
  failurePolicy: Fail
  matchConstraints:
    # An update matches if either version has the label. The bindings say which kinds count.
    objectSelector:
      matchExpressions: [{key: kueue.x-k8s.io/queue-name, operator: Exists}]
    resourceRules:
      - apiGroups: [batch, jobset.x-k8s.io, kubeflow.org, ray.io, trainer.kubeflow.org, workload.codeflare.dev]
        apiVersions: ["*"]
        resources: [jobs, jobsets, rayjobs, rayclusters, pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mxjobs, mpijobs, trainjobs, appwrappers]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: not-the-bridge
      expression: request.userInfo.username != 'system:serviceaccount:queueing:bridge'
  variables:
    - name: owners
      expression: >-
        ['JobSet', 'RayJob', 'RayCluster', 'PyTorchJob', 'TFJob', 'XGBoostJob', 'PaddleJob', 'JAXJob', 'MXJob', 'MPIJob', 'TrainJob', 'AppWrapper']
    # What an operator makes for other work is covered by the quota of that work.
    - name: isPart
      expression: >-
        object.metadata.?ownerReferences.orValue([]).exists(each, each.?controller.orValue(false) && each.kind in variables.owners)
    - name: queue
      expression: object.metadata.?labels[?'kueue.x-k8s.io/queue-name']
    - name: wasGated
      expression: >-
        oldObject != null && oldObject.metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue() &&
        !oldObject.metadata.?ownerReferences.orValue([]).exists(each, each.?controller.orValue(false) && each.kind in variables.owners)
    - name: isSuspended
      expression: >-
        request.resource.group == 'kubeflow.org' ? dyn(object).spec.?runPolicy.?suspend.orValue(false) : dyn(object).spec.?suspend.orValue(false)
    - name: wasSuspended
      expression: >-
        request.resource.group == 'kubeflow.org' ? dyn(oldObject).spec.?runPolicy.?suspend.orValue(false) : dyn(oldObject).spec.?suspend.orValue(false)
    # An operator writes the whole object back in its own spelling when it adds or removes a finalizer.
    - name: isOperator
      expression: authorizer.requestResource.subresource('status').check('update').allowed()
  validations:
    - expression: variables.wasGated || variables.isPart || !variables.queue.hasValue() || variables.isSuspended
      message: Work with a queue's label must be suspended, and starts once it is admitted. Add `suspend` with the value true.
    - expression: "!variables.wasGated || (variables.queue.hasValue() && !variables.isPart)"
      message: Work cannot leave its queue. Delete it instead.
    - expression: >-
        !variables.wasGated || variables.isSuspended ||
        ['kueue.x-k8s.io/queue-name', 'kueue.x-k8s.io/priority-class'].all(key, object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])
      message: The queue and the priority class cannot change while it runs.
    - expression: >-
        !variables.wasGated || (request.resource.group != 'batch' ?
          variables.isSuspended == variables.wasSuspended && (object.spec == oldObject.spec || variables.isOperator) :
          object.spec.?suspend == oldObject.spec.?suspend && object.spec.?parallelism == oldObject.spec.?parallelism &&
          object.spec.?completions == oldObject.spec.?completions && object.spec.template == oldObject.spec.template)
      message: Only the bridge may start, suspend or resize work in a queue, as the account queueing/bridge. Use `queueing stop`, or delete it and create it anew.
    - expression: >-
        (variables.isPart && !variables.wasGated) || ['queueing/bridge-state', 'queueing/dispatched-from'].all(key,
          variables.wasGated ? object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key] : !object.metadata.?annotations[?key].hasValue())
      message: Only the bridge may write the annotations queueing/bridge-state and queueing/dispatched-from.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: queueing-gate-jobs}
spec:
  policyName: queueing-gate
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE, UPDATE]}
