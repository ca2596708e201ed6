# The broker's address and password come from a Secret:
#   kubectl create secret generic rabbitmq --from-literal=url=amqp://USER:PASSWORD@HOST:5672/
apiVersion: weir.dev/v1alpha1
kind: TriggerAuthentication
metadata:
  name: rabbitmq
spec:
  secretTargetRef:
  - {parameter: host, name: rabbitmq, key: url}
---
apiVersion: weir.dev/v1alpha1
kind: ScaledJob
metadata:
  name: invoices
spec:
  maxReplicaCount: 20
  triggers:
  - type: rabbitmq
    metadata: {queueName: invoices, mode: QueueLength, value: "1"}
    authenticationRef: {name: rabbitmq}
  jobTargetRef:
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: worker
          image: registry.example.com/invoices
