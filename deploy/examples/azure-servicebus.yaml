# The operator reads the queue with its own workload identity: see docs/authentication.md.
apiVersion: weir.dev/v1alpha1
kind: TriggerAuthentication
metadata:
  name: azure
spec:
  podIdentity: {provider: azure-workload}
---
apiVersion: weir.dev/v1alpha1
kind: ScaledJob
metadata:
  name: orders
spec:
  maxReplicaCount: 10
  pollingInterval: 5
  triggers:
  - type: azure-servicebus
    metadata: {namespace: my-bus, queueName: orders, messageCount: "1"}
    authenticationRef: {name: azure}
  jobTargetRef:
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: worker
          image: registry.example.com/orders
