apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  replicas: 2
  selector:
    matchLabels:
      app: reports
  template:
    metadata:
      labels:
        app: reports
    spec:
      containers:
        - name: reports
          image: example.com/shop/reports:1.0.0
          resources:
            requests:
              cpu: "1"
              memory: 4Gi
