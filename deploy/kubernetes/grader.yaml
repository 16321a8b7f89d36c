apiVersion: apps/v1
kind: Deployment
metadata:
  name: voiceenv-grader
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: voiceenv-grader}
  template:
    metadata:
      labels: {app.kubernetes.io/name: voiceenv-grader}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      containers:
        - name: voiceenv
          image: voiceenv
          command: [voiceenv, serve, grader]
          args: [--host, 0.0.0.0, --port, "50052", --metrics-port, "9090"]
          ports:
            - {name: grpc, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: voiceenv-grader
spec:
  clusterIP: None # Clients get every replica from DNS and balance their calls themselves.
  selector: {app.kubernetes.io/name: voiceenv-grader}
  ports:
    - {name: grpc, port: 50052, appProtocol: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: voiceenv-grader
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: voiceenv-grader}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: voiceenv-grader
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: voiceenv-grader}
