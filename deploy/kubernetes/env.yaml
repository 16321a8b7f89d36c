apiVersion: apps/v1
kind: Deployment
metadata:
  name: voiceenv-env
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: voiceenv-env}
  template:
    metadata:
      labels: {app.kubernetes.io/name: voiceenv-env}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      containers:
        - name: voiceenv
          image: voiceenv
          command: [voiceenv, serve, env]
          args: [--host, 0.0.0.0, --port, "50051", --metrics-port, "9090", --data, /data,
                 --grader, "voiceenv-grader:50052"]
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          readinessProbe: # Passes once there is a dataset and a grader.
            grpc: {port: 50051}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 50051, service: liveness}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: voiceenv-data}
---
apiVersion: v1
kind: Service
metadata:
  name: voiceenv-env
spec:
  clusterIP: None # Clients get every replica from DNS and balance their calls themselves.
  selector: {app.kubernetes.io/name: voiceenv-env}
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: voiceenv-env
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: voiceenv-env}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: voiceenv-env
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: voiceenv-env}
