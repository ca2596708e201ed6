apiVersion: v2
name: weir
description: Starts Jobs when work arrives in a queue, on the right nodes, and says why work waits
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [autoscaling, batch, jobs, queue]
