# The health of well-known custom kinds, in the notation of a rule's `health`, from each project's own API.
# The narrowest pattern wins. An object with no status is not ready, unless its kind never gets one.

# cert-manager, trust-manager, and the external issuers that follow its conventions

"*.cert-manager.io": &ready
  ready: self | condition('Ready')
certmanager.k8s.io: *ready
# A renewal that fails leaves the certificate Ready for as long as the old one is valid.
Certificate.cert-manager.io:
  ready: self | condition('Ready') and not self | condition('Issuing')
  failed: self | condition('Issuing') == false and not self | condition('Ready')
CertificateRequest.cert-manager.io:
  ready: self | condition('Ready')
  failed: >-
    self | condition('Denied') or self | condition('InvalidRequest')
    or self | condition('Ready') == false
    and self.status.conditions | selectattr('reason', 'in', ['Failed', 'Denied']) | list
# An issuer whose Secret is missing only waits: a Certificate may be about to make it.
Issuer.cert-manager.io: &issuer
  ready: self | condition('Ready')
  failed: >-
    self | condition('Ready') == false and self.status.conditions | selectattr('reason', 'in', [
      'ErrRegisterACMEAccount', 'ErrVerifyACMEAccount', 'ErrUpdateACMEAccount', 'ErrInvalidKeyPair',
      'InvalidConfig', 'InvalidURL', 'InvalidSolver']) | list
ClusterIssuer.cert-manager.io: *issuer
acme.cert-manager.io:
  ready: self.status.state == 'valid'
  failed: self.status.state in ['invalid', 'expired', 'errored']
trust.cert-manager.io: &bundle
  ready: self | condition('Synced')
  failed: >-
    self | condition('Synced') == false
    and not self.status.conditions | selectattr('reason', 'eq', 'SourceNotFound') | list
trust-manager.io: *bundle

# AWS Controllers for Kubernetes

"*.services.k8s.aws":
  ready: >-
    self | condition('ACK.ResourceSynced') and not self | condition('ACK.Recoverable')
    and self | condition('Ready') != false
  failed: &terminal self | condition('ACK.Terminal')
AdoptedResource.services.k8s.aws:
  ready: self | condition('ACK.Adopted')
  failed: *terminal
# It has conditions only while something is wrong.
FieldExport.services.k8s.aws:
  ready: not self | condition('ACK.Recoverable')
  failed: *terminal
IAMRoleSelector.services.k8s.aws: &at-once
  ready: true

# Config Connector

"*.cnrm.cloud.google.com":
  ready: self | condition('Ready')
  failed: >-
    self | condition('Ready') == false and self.status.conditions | selectattr('reason', 'in', [
      'CreateFailed', 'UpdateFailed', 'DeleteFailed', 'DependencyInvalid', 'ManagementConflict',
      'PreActuationTransformFailed', 'PostActuationTransformFailed']) | list
"*.core.cnrm.cloud.google.com":
  ready: self.status.healthy
  failed: self.status.healthy == false
ServiceMapping.core.cnrm.cloud.google.com: *at-once

# Crossplane and Upbound

# A reference that cannot be resolved yet is reported as an error, and passes when its target is ready.
"*.crossplane.io": &managed
  ready: >-
    self | condition('Synced') and self | condition('Ready') and self | condition('AsyncOperation') != false
    and (self | condition('UpToDate') != false
      or self.status.conditions | selectattr('reason', 'eq', 'UpdateRestricted') | list)
  failed: >-
    self | condition('LastAsyncOperation') == false
    or self | condition('Synced') == false
    and not self.status.conditions | selectattr('reason', 'eq', 'ReconcilePaused') | list
    and 'cannot resolve references' not in self.status.conditions | to_json
"*.upbound.io": *managed
ProviderConfig.*.crossplane.io: *at-once
ProviderConfig.*.upbound.io: *at-once
ClusterProviderConfig.*.crossplane.io: *at-once
ClusterProviderConfig.*.upbound.io: *at-once
ProviderConfigUsage.*.crossplane.io: *at-once
ProviderConfigUsage.*.upbound.io: *at-once
ClusterProviderConfigUsage.*.crossplane.io: *at-once
ClusterProviderConfigUsage.*.upbound.io: *at-once
StoreConfig.*.crossplane.io: *at-once
StoreConfig.*.upbound.io: *at-once
"*.fn.crossplane.io": *at-once

Composition.apiextensions.crossplane.io: *at-once
CompositionRevision.apiextensions.crossplane.io:
  ready: self | condition('ValidPipeline') != false
EnvironmentConfig.apiextensions.crossplane.io: *at-once
CompositeResourceDefinition.apiextensions.crossplane.io:
  ready: self | condition('Established') and (self | condition('Offered') or not self.spec.claimNames)
ManagedResourceDefinition.apiextensions.crossplane.io:
  ready: self | condition('Established')
ManagedResourceActivationPolicy.apiextensions.crossplane.io:
  ready: self | condition('Healthy')
Usage.apiextensions.crossplane.io: *ready
protection.crossplane.io: *ready

# A package is not Healthy while its pod starts, so that is no failure.
pkg.crossplane.io: &package
  ready: self | condition('Installed') and self | condition('Healthy')
  failed: self | condition('Installed') == false and 'cannot unpack' in self.status.conditions | to_json
pkg.upbound.io: *package
ProviderRevision.pkg.crossplane.io: &revision
  ready: >-
    self | condition('RevisionHealthy') and (self | condition('RuntimeHealthy') or 'Configuration' in self.kind)
    or self | condition('Healthy') and self | condition('RevisionHealthy') is none
  failed: self.status.invalidDependencies
FunctionRevision.pkg.crossplane.io: *revision
ConfigurationRevision.pkg.crossplane.io: *revision
ControllerRevision.pkg.upbound.io: *revision
AddOnRevision.pkg.upbound.io: *revision
RemoteConfigurationRevision.pkg.upbound.io: *revision
Lock.pkg.crossplane.io:
  ready: self | condition('Resolved') != false
ControllerConfig.pkg.crossplane.io: *at-once
DeploymentRuntimeConfig.pkg.crossplane.io: *at-once
ImageConfig.pkg.crossplane.io: *at-once
ControllerRuntimeConfig.pkg.upbound.io: *at-once
AddOnRuntimeConfig.pkg.upbound.io: *at-once

Operation.ops.crossplane.io:
  ready: self | condition('Succeeded')
  failed: self | condition('Succeeded') == false
CronOperation.ops.crossplane.io:
  ready: self | condition('Scheduling')
  failed: >-
    self | condition('Scheduling') == false
    and self.status.conditions | selectattr('reason', 'eq', 'ScheduleInvalid') | list
WatchOperation.ops.crossplane.io:
  ready: self | condition('Watching')
  failed: >-
    self | condition('Watching') == false
    and self.status.conditions | selectattr('reason', 'eq', 'WatchFailed') | list

ControlPlane.spaces.upbound.io:
  ready: self | condition('Ready') and self | condition('Healthy') != false
Backup.spaces.upbound.io: &space-backup
  ready: self.status.phase == 'Completed'
  failed: self.status.phase == 'Failed'
SharedBackup.spaces.upbound.io: *space-backup
SpaceBackup.admin.spaces.upbound.io: *space-backup
SharedSecretStore.spaces.upbound.io: &shared
  ready: self.status.provisioned or self.status.observedGeneration
  failed: self.status.failed
SharedExternalSecret.spaces.upbound.io: *shared
SharedTelemetryConfig.observability.spaces.upbound.io: *shared
SpaceLicense.admin.spaces.upbound.io:
  ready: self | condition('LicenseValid')
BackupSchedule.spaces.upbound.io: &unless-unready
  ready: self | condition('Ready') != false and self | condition('Synced') != false
SharedBackupSchedule.spaces.upbound.io: *unless-unready
SpaceBackupSchedule.admin.spaces.upbound.io: *unless-unready
SharedBackupConfig.spaces.upbound.io: *at-once
SpaceBackupConfig.admin.spaces.upbound.io: *at-once
ObjectRoleBinding.authorization.spaces.upbound.io: *at-once

# Gateway API

GatewayClass.gateway.networking.k8s.io: &accepted
  ready: self | condition('Accepted')
  failed: >-
    self | condition('Accepted') == false
    and not self.status.conditions | selectattr('reason', 'in', ['Pending', 'Waiting']) | list
XMesh.gateway.networking.x-k8s.io: *accepted
# A listener whose certificate is missing only waits: cert-manager makes it once the Gateway exists.
Gateway.gateway.networking.k8s.io: &gateway
  ready: >-
    self | condition('Accepted') and self | condition('Programmed') and self | condition('ResolvedRefs') != false
    and self.status.listeners | condition('ResolvedRefs') != false
    and not self.status | jsonpath("$.listeners[*].conditions[?@.type == 'Accepted' || @.type == 'Programmed']")
      | rejectattr('status', 'eq', 'True') | list
  failed: >-
    true in self.status.listeners | map('condition', 'Conflicted', self.metadata.generation)
    or self | condition('Accepted') == false
    and not self.status.conditions | selectattr('type', 'eq', 'Accepted')
      | selectattr('reason', 'in', ['Pending', 'NotReconciled']) | list
    or self.status.listeners | condition('Accepted', self.metadata.generation) == false
    and 'Pending' not in self.status | jsonpath("$.listeners[*].conditions[?@.type == 'Accepted'].reason")
ListenerSet.gateway.networking.k8s.io: *gateway
XListenerSet.gateway.networking.x-k8s.io: *gateway
# Each of `parentRefs` must have accepted this generation. The entry of a former parent may linger, and does not count.
HTTPRoute.gateway.networking.k8s.io: &route
  ready: >-
    self.status.parents | map('condition', 'Accepted', self.metadata.generation) | select | list | length
      >= [self.spec.parentRefs | length, 1] | max
    and self.status.parents | condition('Accepted', self.metadata.generation) != false
    and self.status.parents | condition('Programmed', self.metadata.generation) != false
    and 'Unknown' not in self.status
      | jsonpath("$.parents[*].conditions[?@.type == 'ResolvedRefs' || @.type == 'Programmed'].status")
  failed: >-
    self.status.parents | condition('ResolvedRefs', self.metadata.generation) == false
    or true in self.status.parents | map('condition', 'PartiallyInvalid', self.metadata.generation)
    or self.status.parents | condition('Accepted', self.metadata.generation) == false
    and 'Pending' not in self.status | jsonpath("$.parents[*].conditions[?@.type == 'Accepted'].reason")
GRPCRoute.gateway.networking.k8s.io: *route
TLSRoute.gateway.networking.k8s.io: *route
TCPRoute.gateway.networking.k8s.io: *route
UDPRoute.gateway.networking.k8s.io: *route
XBackend.gateway.networking.x-k8s.io: *route
BackendTLSPolicy.gateway.networking.k8s.io: &policy
  ready: self.status.ancestors | condition('Accepted', self.metadata.generation)
  failed: >-
    self.status.ancestors | condition('Accepted', self.metadata.generation) == false
    or self.status.ancestors | condition('ResolvedRefs', self.metadata.generation) == false
BackendLBPolicy.gateway.networking.k8s.io: *policy
XBackendTrafficPolicy.gateway.networking.x-k8s.io: *policy
ReferenceGrant.gateway.networking.k8s.io: *at-once

# Flux

# Its `status.observedGeneration` starts at -1, and moves on only at success or a stall. Both expressions read that
# field so as to be asked while it is behind. Each condition's own generation then tells whether it is current.
"*.fluxcd.io": &flux
  ready: >-
    self | condition('Ready') and not self | condition('Reconciling') and not self.spec.suspend
    and self.status.observedGeneration | default(self.metadata.generation) >= self.metadata.generation
  failed: &flux-failed >-
    self.status.observedGeneration != 0 and (self | condition('Stalled') or self | condition('Ready') == false
    and not self.status.conditions | selectattr('type', 'eq', 'Ready') | selectattr('reason', 'in', [
      'Progressing', 'ProgressingWithRetry', 'DependencyNotReady', 'SourceNotReady', 'ArtifactFailed', 'NoSourceArtifact',
      'SourceUnavailable', 'Suspended']) | list)
fluxcd.controlplane.io: *flux
# No controller looks at one of type `oci`.
HelmRepository.source.toolkit.fluxcd.io:
  ready: >-
    self.spec.type == 'oci' and not self.status.conditions
    or self | condition('Ready') and not self | condition('Reconciling') and not self.spec.suspend
    and self.status.observedGeneration | default(self.metadata.generation) >= self.metadata.generation
  failed: *flux-failed
# They have a status only before v1beta3.
Alert.notification.toolkit.fluxcd.io: *unless-unready
Provider.notification.toolkit.fluxcd.io: *unless-unready

# external-secrets

external-secrets.io: &ready-or-failed
  ready: self | condition('Ready')
  failed: self | condition('Ready') == false
# `syncedResourceVersion` starts with the generation. One that is synced only once never catches up.
ExternalSecret.external-secrets.io:
  ready: >-
    self | condition('Ready') and not self.status.conditions
      | selectattr('reason', 'in', ['SecretMissing', 'SecretDeleted', 'ResourceMissing', 'ResourceDeleted']) | list
    and (self.status.syncedResourceVersion | split('-') | first | int | default(self.metadata.generation)
        >= self.metadata.generation
      or self.spec.refreshPolicy == 'CreatedOnce'
      or self.spec.refreshPolicy != 'OnChange' and self.spec.refreshInterval | trim('0hms') == '')
  failed: self | condition('Ready') == false
PushSecret.external-secrets.io:
  ready: >-
    self | condition('Ready')
    and self.status.syncedResourceVersion | split('-') | first | int | default(self.metadata.generation)
      >= self.metadata.generation
  failed: self | condition('Ready') == false
ClusterExternalSecret.external-secrets.io: &spread
  ready: self | condition('Ready') and (self.status.conditions | last).type == 'Ready'
  failed: self | condition('Ready') == false or self.status.failedNamespaces
ClusterPushSecret.external-secrets.io: *spread
generators.external-secrets.io: *at-once

# CloudNativePG

Cluster.postgresql.cnpg.io:
  ready: >-
    self.status.phase == 'Cluster in healthy state' and self | condition('Ready') != false
    and self.status.readyInstances | default(0) == self.spec.instances | default(self.status.readyInstances)
    and self.metadata.annotations['cnpg.io/hibernation'] != 'on'
    and self.metadata.annotations['cnpg.io/reconciliationLoop'] != 'disabled'
  failed: >-
    self.status.phase in [
      'Cluster is unrecoverable and needs manual intervention',
      'Cluster cannot proceed to reconciliation due to an unknown plugin being required',
      'Cluster cannot proceed to reconciliation due to an error while interacting with plugins',
      'Cluster cannot execute instance online upgrade due to missing architecture binary',
      'Cluster has incomplete or invalid image catalog',
      'Unable to create required cluster objects',
      'Invalid cluster definition']
Backup.postgresql.cnpg.io:
  ready: self.status.phase == 'completed'
  failed: self.status.phase in ['failed', 'walArchivingFailing', 'invalid backup definition']
# One that is suspended from the start gets no status.
ScheduledBackup.postgresql.cnpg.io:
  ready: self.status.lastCheckTime or self.spec.suspend
  failed: self.status.error
# Earlier releases write no phase.
Pooler.postgresql.cnpg.io:
  ready: >-
    self.status and self.status.phase | default('active') == 'active'
    and self.status.instances | default(0) >= self.spec.instances | default(1)
  failed: self.status.phase == 'failed' or self.status.error
# Its `observedGeneration` moves on only at success. `failed` reads that field so as to be asked while it is behind.
Database.postgresql.cnpg.io: &applied
  ready: self.status.applied
  failed: self.status.applied == false and self.status.observedGeneration != 0
DatabaseRole.postgresql.cnpg.io: *applied
Publication.postgresql.cnpg.io: *applied
Subscription.postgresql.cnpg.io: *applied
ImageCatalog.postgresql.cnpg.io: *at-once
ClusterImageCatalog.postgresql.cnpg.io: *at-once
FailoverQuorum.postgresql.cnpg.io: *at-once
ObjectStore.barmancloud.cnpg.io: *at-once

# Strimzi

"*.strimzi.io":
  ready: self | condition('Ready') and not self | condition('ReconciliationPaused') and not self.status.replicasChange
  failed: &strimzi-failed >-
    self | condition('Ready') == false or self | condition('NotReady')
    and not self.status.conditions | selectattr('reason', 'eq', 'Creating') | list
    or 'FAILED' in [self.status.connectorStatus, self.status.connectors] | jsonpath('$..state')
KafkaAccess.access.strimzi.io: *ready
# It gets no Ready condition: its Kafka speaks for its pods.
KafkaNodePool.kafka.strimzi.io:
  ready: (self.status.nodeIds is defined or self | condition('Ready')) and not self | condition('NotReady')
  failed: *strimzi-failed
KafkaRebalance.kafka.strimzi.io:
  ready: self | condition('Ready') or self.metadata.annotations['strimzi.io/rebalance-template'] == 'true'
  failed: *strimzi-failed
StrimziPodSet.core.strimzi.io:
  ready: >-
    self.status and self.status.readyPods | default(0) == self.spec.pods | length
    and self.status.currentPods | default(0) == self.spec.pods | length
  failed: self | condition('Error')

# KEDA

# Active only says whether there is work.
keda.sh:
  ready: self | condition('Ready') and not self | condition('Paused')
  failed: self | condition('Ready') == false or self | condition('Fallback')
TriggerAuthentication.keda.sh: *at-once
ClusterTriggerAuthentication.keda.sh: *at-once
eventing.keda.sh:
  ready: self | condition('Active')
  failed: self | condition('Active') == false

# Knative Serving

# Ready is Unknown while it is in progress, and False only on failure.
serving.knative.dev: *ready-or-failed
networking.internal.knative.dev: *ready-or-failed
autoscaling.internal.knative.dev: *ready
operator.knative.dev: *ready
ClusterDomainClaim.networking.internal.knative.dev: *at-once
Image.caching.internal.knative.dev: *at-once

# The Prometheus operator

Prometheus.monitoring.coreos.com: &prometheus
  ready: >-
    self | condition('Available') and self | condition('Reconciled')
    and self.status.updatedReplicas | default(0) >= self.status.replicas | default(0)
  failed: self | condition('Reconciled') == false
PrometheusAgent.monitoring.coreos.com: *prometheus
Alertmanager.monitoring.coreos.com: *prometheus
ThanosRuler.monitoring.coreos.com: *prometheus
# These get a status only behind a feature gate, and only from a workload that selects them.
ServiceMonitor.monitoring.coreos.com: &bound
  ready: not self.status.bindings or self.status.bindings | condition('Accepted', self.metadata.generation)
  failed: self.status.bindings | condition('Accepted', self.metadata.generation) == false
PodMonitor.monitoring.coreos.com: *bound
Probe.monitoring.coreos.com: *bound
ScrapeConfig.monitoring.coreos.com: *bound
PrometheusRule.monitoring.coreos.com: *bound
AlertmanagerConfig.monitoring.coreos.com: *bound

# Volume snapshots

snapshot.storage.k8s.io: &snapshot
  ready: self.status.readyToUse
  failed: self.status.error and not self.status.readyToUse
groupsnapshot.storage.k8s.io: *snapshot
VolumeSnapshotClass.snapshot.storage.k8s.io: *at-once
VolumeGroupSnapshotClass.groupsnapshot.storage.k8s.io: *at-once

# OpenShift Routes

# It reports no generation, but it does report the host that was admitted.
Route.route.openshift.io:
  ready: >-
    self.status.ingress | condition('Admitted')
    and (not self.spec.host or self.spec.host in self.status.ingress | map(attribute='host', default=self.spec.host))
  failed: self.status.ingress | condition('Admitted') == false

# Argo Rollouts

# Earlier releases write no phase.
Rollout.argoproj.io:
  ready: >-
    not (self.spec.paused or self.status.pauseConditions or self.status.controllerPause)
    and (self.status.workloadObservedGeneration is none
      or self.metadata.annotations['rollout.argoproj.io/workload-generation']
        | default(self.status.workloadObservedGeneration) == self.status.workloadObservedGeneration)
    and (self.status.phase == 'Healthy' if self.status.phase else
      self.status.currentPodHash and self.status.stableRS == self.status.currentPodHash
      and self.status.updatedReplicas | default(0) >= self.spec.replicas | default(1)
      and self.status.availableReplicas | default(0) >= self.status.updatedReplicas | default(0)
      and (self.status.blueGreen.activeSelector == self.status.currentPodHash if self.spec.strategy.blueGreen else
        self.spec.strategy.canary.trafficRouting or self.status.replicas == self.status.updatedReplicas))
  failed: >-
    self.status.phase == 'Degraded' if self.status.phase else self | condition('InvalidSpec')
    or self | condition('Progressing') == false
    and self.status.conditions | selectattr('reason', 'in', ['RolloutAborted', 'ProgressDeadlineExceeded']) | list
AnalysisRun.argoproj.io: &analysis
  ready: self.status.phase == 'Successful'
  failed: self.status.phase in ['Failed', 'Error']
Experiment.argoproj.io: *analysis
AnalysisTemplate.argoproj.io: *at-once
ClusterAnalysisTemplate.argoproj.io: *at-once
