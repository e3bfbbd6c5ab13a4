apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  replicas: 4
  selector:
    matchLabels:
      app: storefront
  template:
    metadata:
      labels:
        app: storefront
    spec:
      containers:
        - name: storefront
          image: example.com/shop/storefront:1.0.0
          resources:
            requests:
              cpu: 250m
              memory: 512Mi
