apiVersion: apps/v1
kind: Deployment
metadata:
  name: voiceenv-gateway
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: voiceenv-gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: voiceenv-gateway}
    spec:
      containers:
        - name: voiceenv
          image: voiceenv
          command: [voiceenv, serve, gateway]
          args: [--host, 0.0.0.0, --port, "7860", --target, "voiceenv-env:50051",
                 --detector, "voiceenv-detector:50053"]
          ports:
            - {name: http, containerPort: 7860}
          # /health fails when a service behind the gateway does, and the gateway must stay reachable to say so.
          readinessProbe:
            httpGet: {port: 7860, path: /}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {port: 7860, path: /}
            timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: voiceenv-gateway
spec:
  sessionAffinity: ClientIP # An MCP session lives in one replica.
  selector: {app.kubernetes.io/name: voiceenv-gateway}
  ports:
    - {name: http, port: 7860, appProtocol: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: voiceenv-gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: voiceenv-gateway}
  minReplicas: 1
  maxReplicas: 4
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: voiceenv-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: voiceenv-gateway}
