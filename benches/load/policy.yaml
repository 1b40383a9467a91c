# What zonespread does to the benchmark's pod, as a MutatingAdmissionPolicy. It handles only a pod with no affinity.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: spread
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: policy}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
    - name: flagged
      expression: object.metadata.?annotations[?'zonespread.dev/enabled'].orValue('') == 'true'
    - name: batch
      expression: object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'Job')
    - name: pool
      expression: object.metadata.?labels[?'zonespread.dev/pool'].orValue('') == 'batch'
    - name: untouched
      expression: "!has(object.spec.affinity) && !has(object.spec.topologySpreadConstraints)"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # Plain maps with dyn() values: on 1.34.3 a list of typed objects makes the request panic.
        expression: >-
          [
            JSONPatch{op: 'add', path: '/spec/affinity', value: {'nodeAffinity': {
              'requiredDuringSchedulingIgnoredDuringExecution': {'nodeSelectorTerms': [{'matchExpressions': [
                {'key': dyn('kubernetes.io/arch'), 'operator': dyn('In'), 'values': dyn(['amd64'])},
                {'key': dyn('topology.kubernetes.io/zone'), 'operator': dyn('In'),
                 'values': dyn(['us-west-2a', 'us-west-2b', 'us-west-2c'])}]}]}}}},
            JSONPatch{op: 'add', path: '/spec/topologySpreadConstraints', value: [{
              'topologyKey': dyn('topology.kubernetes.io/zone'), 'maxSkew': dyn(1),
              'whenUnsatisfiable': dyn('ScheduleAnyway'), 'nodeTaintsPolicy': dyn('Honor'),
              'labelSelector': dyn({'matchLabels': {'zonespread.dev/group': 'batch'}})}]},
            JSONPatch{op: 'add', path: '/spec/tolerations/-',
              value: {'key': 'batch', 'operator': 'Exists', 'effect': 'NoSchedule'}},
            JSONPatch{op: 'add', path: '/metadata/labels/zonespread.dev~1group', value: 'batch'},
            JSONPatch{op: 'add', path: '/metadata/annotations/zonespread.dev~1decision', value: 'by policy'}
          ]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: spread
spec:
  policyName: spread
