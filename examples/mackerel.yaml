# The agents read their key from a Secret: kubectl create secret generic mackerel --from-literal=apikey=KEY
apiVersion: kirishikistudios.com/v1alpha1
kind: Mackerel
metadata:
  name: example-mackerel
spec:
  role: kubernetes:node
