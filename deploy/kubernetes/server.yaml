# What the servers share. The number of replicas is left to their autoscalers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  minReadySeconds: 30 # Clients find a new replica through DNS before an old one goes.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      containers:
        - name: voiceenv
          env:
            - name: VOICEENV_TOKEN
              valueFrom:
                secretKeyRef: {name: voiceenv, key: VOICEENV_TOKEN, optional: true}
          lifecycle:
            preStop: # Goes on serving until DNS and the Service have dropped this pod. Draining then takes up to 8 s.
              exec: {command: [sleep, "5"]}
