apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../apps/orders-db
  - ../../apps/search
  - ../../apps/storefront
  - ../../apps/thumbnails
images:
  - name: example.com/shop/search
    newTag: 2.4.1 # held back until the index is rebuilt
  - name: example.com/shop/storefront
    newTag: 7.0.3
