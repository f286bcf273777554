"*.services.k8s.aws":
  ready: self | condition('ACK.ResourceSynced')
  failed: self | condition('ACK.Terminal')
