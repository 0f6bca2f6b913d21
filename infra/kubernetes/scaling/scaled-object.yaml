apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
  labels: { app.kubernetes.io/name: halfsync, app.kubernetes.io/component: worker }
spec:
  scaleTargetRef: { name: worker }
  minReplicaCount: 2
  maxReplicaCount: 10
  triggers:
    - name: queue-age
      type: prometheus
      # KEDA's default, AverageValue, would divide the age by the number of pods.
      metricType: Value
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # A gateway that cannot reach Redis repeats what it last saw, so it is left out.
        query: |
          max(
            avg_over_time(halfsync_queue_age_seconds{namespace="NAMESPACE", queue=~"(input|actors)-.*"}[1m])
            and on (job, instance) halfsync_broker_up == 1
          )
        threshold: "0.5" # seconds
        # If the query gives no value, keep the workers. KEDA's default would take that for an age of 0.
        ignoreNullValues: "false"
    # The age is near 0 whether workers are idle or only just keep up. The CPU trigger keeps busy ones from being removed.
    - name: cpu
      type: cpu
      metricType: Utilization
      metadata: { value: "70" }
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A backlog's age goes on rising for a while after enough workers have come.
        scaleUp:
          policies: [{ type: Percent, value: 50, periodSeconds: 60 }]
        scaleDown:
          stabilizationWindowSeconds: 300
          policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
