apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  replicas: 3
  selector:
    matchLabels:
      app: search
  template:
    metadata:
      labels:
        app: search
    spec:
      containers:
        - name: search
          image: example.com/shop/search:1.0.0
          resources:
            requests:
              cpu: "1"
              memory: 3Gi
