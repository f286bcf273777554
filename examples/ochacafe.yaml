apiVersion: ochacafe.oracle.com/v1alpha1
kind: Ochacafe
metadata:
  name: ochacafe-sample
spec:
  size: 2
  image: nginx
