# Objects of well-known kinds, for health.rs. Their verdicts are model-labelled, from each project's API.
#
# A key names one or more kinds. A row is the verdict, the status, and then any other fields; the generation is 2.
# A status that is a list is its conditions. A condition is written `Type=Status Reason @generation: message`.

Certificate.cert-manager.io:
  - [waits, null]
  - [waits, [Ready=False DoesNotExist @2]]
  - [waits, [Ready=False DoesNotExist @2, Issuing=True DoesNotExist @2]]
  - [waits, [Ready=True Ready @2, "Issuing=True Renewing @2: it is due"]]
  - [ready, [Ready=True Ready @2]]
  - [ready, [Ready=True Ready @2, Issuing=False Failed @2]]
  - [fails, [Ready=False DoesNotExist @2, "Issuing=False Failed @2: the order is invalid"]]
  - [fails, [Ready=False DoesNotExist @2, "Issuing=False policy.example @2: the request was denied"]]
  - [waits, [Ready=True Ready @1]]
  - [waits, [Ready=False DoesNotExist @1, Issuing=False Failed @1]]
CertificateRequest.cert-manager.io:
  - [waits, null]
  - [waits, [Approved=True, Ready=False Pending]]
  - [ready, [Approved=True, Ready=True Issued]]
  - [fails, [Approved=True, "Ready=False Failed: cannot sign"]]
  - [fails, ["Denied=True: not allowed"]]
Issuer.cert-manager.io ClusterIssuer.cert-manager.io:
  - [waits, null]
  - [waits, ["Ready=False ErrGetKeyPair @2: no secret"]]
  - [ready, [Ready=True IsReady @2]]
  - [fails, ["Ready=False ErrRegisterACMEAccount @2: bad email"]]
  - [waits, [Ready=False ErrRegisterACMEAccount @1]]
Order.acme.cert-manager.io Challenge.acme.cert-manager.io:
  - [waits, null]
  - [waits, {state: pending}]
  - [waits, {state: ready}]
  - [ready, {state: valid}]
  - [fails, {state: invalid}]
Bundle.trust.cert-manager.io ClusterBundle.trust-manager.io:
  - [waits, null]
  - [waits, [Synced=False SourceNotFound @2]]
  - [ready, [Synced=True Synced @2]]
  - [fails, [Synced=False SecretTargetsDisabled @2]]
  - [waits, [Synced=True Synced @1]]

VPC.ec2.services.k8s.aws:
  - [waits, null]
  - [waits, [ACK.ResourceSynced=False]]
  - [waits, [ACK.ResourceSynced=Unknown, "ACK.Recoverable=True: throttled"]]
  - [ready, [ACK.ResourceSynced=True]]
  - [fails, [ACK.ResourceSynced=False, "ACK.Terminal=True: bad range"]]
  - [waits, [ACK.ResourceSynced=True @1]]
AdoptedResource.services.k8s.aws:
  - [waits, null]
  - [ready, [ACK.Adopted=True]]
FieldExport.services.k8s.aws:
  - [ready, null]
  - [waits, [ACK.Recoverable=True]]
  - [fails, [ACK.Terminal=True]]

StorageBucket.storage.cnrm.cloud.google.com:
  - [waits, null]
  - [waits, [Ready=False Updating]]
  - [waits, [Ready=False DependencyNotReady]]
  - [ready, {observedGeneration: 2, conditions: [Ready=True UpToDate]}]
  - [fails, {observedGeneration: 2, conditions: ["Ready=False UpdateFailed: the name is taken"]}]
  - [waits, {observedGeneration: 1, conditions: [Ready=True UpToDate]}]
  - [waits, {observedGeneration: 1, conditions: [Ready=False UpdateFailed]}]
ConfigConnectorContext.core.cnrm.cloud.google.com ControllerResource.customize.core.cnrm.cloud.google.com:
  - [waits, null]
  - [ready, {healthy: true}]
  - [fails, {healthy: false}]
  - [waits, {healthy: true, observedGeneration: 1}]

Bucket.s3.aws.upbound.io Bucket.s3.aws.m.upbound.io Object.kubernetes.crossplane.io Release.helm.m.crossplane.io:
  - [waits, null]
  - [waits, [Synced=True]]
  - [waits, [Synced=True, Ready=False Creating]]
  - [waits, ["Synced=False ReconcileError: cannot resolve references: the VPC has no id"]]
  - [waits, [Synced=False ReconcilePaused, Ready=True]]
  - [waits, [Synced=True, Ready=True, AsyncOperation=False Ongoing]]
  - [waits, [Synced=True, Ready=True, UpToDate=False UpdateRequested]]
  - [ready, [Synced=True, Ready=True, UpToDate=False UpdateRestricted]]
  - [ready, [Synced=True @2, Ready=True, LastAsyncOperation=True]]
  - [fails, ["Synced=False ReconcileError @2: access denied", Ready=True]]
  - [fails, [Synced=True, Ready=False Creating, "LastAsyncOperation=False AsyncCreateFailure: the name is taken"]]
  - [waits, [Synced=True @1, Ready=True]]
  - [waits, [Synced=False ReconcileError @1]]
Provider.pkg.crossplane.io Function.pkg.crossplane.io Configuration.pkg.crossplane.io:
  - [waits, null]
  - [waits, [Installed=True, Healthy=False UnhealthyPackageRevision]]
  - [ready, [Installed=True @2, Healthy=True @2]]
  - [fails, ["Installed=False UnpackingPackage: cannot unpack package: no such tag"]]
  - [waits, [Installed=True @1, Healthy=True @1]]
ProviderRevision.pkg.crossplane.io FunctionRevision.pkg.crossplane.io:
  - [waits, null]
  - [waits, [RevisionHealthy=True]]
  - [ready, [RevisionHealthy=True, RuntimeHealthy=True]]
  - [ready, [Healthy=True]]
  - [fails, {invalidDependencies: 1, conditions: [RevisionHealthy=False]}]
ConfigurationRevision.pkg.crossplane.io:
  - [waits, null]
  - [ready, [RevisionHealthy=True]]
CompositeResourceDefinition.apiextensions.crossplane.io:
  - [waits, null]
  - [waits, [Established=True], {spec: {claimNames: {kind: Database}}}]
  - [ready, [Established=True, Offered=True], {spec: {claimNames: {kind: Database}}}]
  - [ready, [Established=True]]
Usage.protection.crossplane.io:
  - [waits, null]
  - [ready, [Ready=True]]
Operation.ops.crossplane.io:
  - [waits, [Succeeded=Unknown PipelineRunning]]
  - [ready, [Succeeded=True]]
  - [fails, [Succeeded=False PipelineError]]
CronOperation.ops.crossplane.io:
  - [waits, [Scheduling=False SchedulePaused]]
  - [ready, [Scheduling=True]]
  - [fails, [Scheduling=False ScheduleInvalid]]
ManagedResourceDefinition.apiextensions.crossplane.io:
  - [waits, [Established=False InactiveManagedResource]]
  - [ready, [Established=True]]
ManagedResourceActivationPolicy.apiextensions.crossplane.io:
  - [waits, null]
  - [ready, [Healthy=True]]
WatchOperation.ops.crossplane.io:
  - [waits, null]
  - [ready, [Watching=True]]
  - [fails, [Watching=False WatchFailed]]
ControlPlane.spaces.upbound.io:
  - [waits, null]
  - [ready, [Ready=True, Healthy=True]]
Backup.spaces.upbound.io:
  - [waits, {phase: InProgress}]
  - [ready, {phase: Completed}]
  - [fails, {phase: Failed}]
SharedSecretStore.spaces.upbound.io:
  - [waits, null]
  - [ready, {observedGeneration: 2, provisioned: [{controlPlane: a}]}]
  - [fails, {observedGeneration: 2, failed: [{controlPlane: a}]}]

GatewayClass.gateway.networking.k8s.io:
  - [waits, null]
  - [waits, [Accepted=Unknown Pending]]
  - [waits, [Accepted=False Waiting]]
  - [ready, [Accepted=True @2]]
  - [fails, [Accepted=False InvalidParameters @2]]
  - [waits, [Accepted=True @1]]
Gateway.gateway.networking.k8s.io ListenerSet.gateway.networking.k8s.io:
  - [waits, null]
  - [waits, [Accepted=Unknown Pending, Programmed=Unknown Pending]]
  - [waits, [Accepted=True @2, Programmed=False AddressNotAssigned @2]]
  - [waits, {conditions: [Accepted=True, Programmed=True], listeners: [{conditions: ["ResolvedRefs=False InvalidCertificateRef: no secret"]}]}]
  - [ready, {conditions: [Accepted=True @2, Programmed=True @2], listeners: [{conditions: [Programmed=True, Conflicted=False]}]}]
  - [fails, [Accepted=False UnsupportedAddress @2]]
  - [fails, {conditions: [Accepted=True, Programmed=True], listeners: [{conditions: ["Accepted=False PortUnavailable: port 22"]}]}]
  - [fails, {conditions: [Accepted=True, Programmed=True], listeners: [{conditions: ["Conflicted=True HostnameConflict: twice"]}]}]
  - [waits, [Accepted=True @2, Programmed=True @1]]
HTTPRoute.gateway.networking.k8s.io GRPCRoute.gateway.networking.k8s.io TCPRoute.gateway.networking.k8s.io:
  - [waits, null]
  - [waits, {parents: []}]
  - [waits, {parents: [{conditions: [Accepted=False Pending @2]}]}]
  - [waits, {parents: [{conditions: [Accepted=True @2, "Programmed=False @2: on its way"]}]}]
  - [waits, {parents: [{conditions: [Accepted=True @2]}]}, {spec: {parentRefs: [{name: a}, {name: b}]}}]
  - [ready, {parents: [{conditions: [Accepted=True @2, ResolvedRefs=True @2]}]}, {spec: {parentRefs: [{name: a}]}}]
  - [ready, {parents: [{conditions: [Accepted=False NoMatchingParent @1]}, {conditions: [Accepted=True @2]}]}]
  - [ready, {parents: [{conditions: [Accepted=True @2]}, {conditions: [example.com/PolicyAffected=True]}]}]
  - [fails, {parents: [{conditions: [Accepted=True @2]}, {conditions: ["Accepted=False NotAllowedByListeners @2: not here"]}]}]
  - [fails, {parents: [{conditions: [Accepted=True @2, "ResolvedRefs=False BackendNotFound @2: no Service"]}]}]
  - [fails, {parents: [{conditions: [Accepted=True @2, "PartiallyInvalid=True @2: dropped a rule"]}]}]
  - [waits, {parents: [{conditions: [Accepted=True @1]}]}]
  - [waits, {parents: [{conditions: [Accepted=True @1]}, {conditions: [Accepted=True @2]}]}, {spec: {parentRefs: [{name: a}, {name: b}]}}]
BackendTLSPolicy.gateway.networking.k8s.io XBackendTrafficPolicy.gateway.networking.x-k8s.io:
  - [waits, null]
  - [ready, {ancestors: [{conditions: [Accepted=True @2]}]}]
  - [fails, {ancestors: [{conditions: [Accepted=False Conflicted @2]}]}]
  - [waits, {ancestors: [{conditions: [Accepted=True @2]}, {conditions: [Accepted=True @1]}]}]

HelmRelease.helm.toolkit.fluxcd.io Kustomization.kustomize.toolkit.fluxcd.io HelmRepository.source.toolkit.fluxcd.io:
  - [waits, null]
  - [waits, {observedGeneration: -1}]
  - [waits, {observedGeneration: -1, conditions: [Reconciling=True Progressing @2, Ready=Unknown Progressing @2]}]
  - [waits, {observedGeneration: -1, conditions: ["Ready=False DependencyNotReady @2: the database is not ready"]}]
  - [waits, {observedGeneration: 2, conditions: [Ready=True @2]}, {spec: {suspend: true}}]
  - [ready, {observedGeneration: 2, conditions: [Ready=True @2, Released=True @1]}]
  - [fails, {observedGeneration: 2, conditions: ["Stalled=True @2: no retries are left", Ready=False @2]}]
  - [fails, {observedGeneration: 1, conditions: [Reconciling=True ProgressingWithRetry @2, "Ready=False BuildFailed @2: bad YAML"]}]
  - [waits, {observedGeneration: 1, conditions: [Ready=True @1]}]
  - [waits, {observedGeneration: 1, conditions: [Stalled=True @1, Ready=False @1]}]
ImagePolicy.image.toolkit.fluxcd.io Receiver.notification.toolkit.fluxcd.io ArtifactGenerator.source.extensions.fluxcd.io:
  - [waits, null]
  - [ready, [Ready=True @2]]
Alert.notification.toolkit.fluxcd.io:
  - [waits, [Ready=False]]
HelmRepository.source.toolkit.fluxcd.io:
  - [ready, null, {spec: {type: oci}}]
  - [ready, {observedGeneration: -1}, {spec: {type: oci}}]

ExternalSecret.external-secrets.io PushSecret.external-secrets.io:
  - [waits, null]
  - [ready, [Ready=True]]
  - [ready, {syncedResourceVersion: 2-ab12, conditions: [Ready=True]}, {spec: {refreshInterval: 1h0m0s}}]
  - [fails, ["Ready=False SecretSyncedError: no such key"]]
  - [waits, {syncedResourceVersion: 1-ab12, conditions: [Ready=True]}, {spec: {refreshInterval: 10m}}]
  - [waits, {syncedResourceVersion: 1-ab12, conditions: [Ready=True]}]
ExternalSecret.external-secrets.io:
  - [waits, [Ready=True SecretMissing]]
  - [ready, {syncedResourceVersion: 1-ab12, conditions: [Ready=True]}, {spec: {refreshPolicy: CreatedOnce}}]
  - [ready, {syncedResourceVersion: 1-ab12, conditions: [Ready=True]}, {spec: {refreshInterval: 0s}}]
SecretStore.external-secrets.io ClusterSecretStore.external-secrets.io ClusterExternalSecret.external-secrets.io:
  - [waits, null]
  - [ready, [Ready=True]]
  - [fails, [Ready=False]]
ClusterExternalSecret.external-secrets.io ClusterPushSecret.external-secrets.io:
  - [fails, {failedNamespaces: [{namespace: a}], conditions: [Ready=True, PartiallyReady=True]}]

Cluster.postgresql.cnpg.io:
  - [waits, null, &three {spec: {instances: 3}}]
  - [waits, {phase: Setting up primary, conditions: [Ready=False]}, *three]
  - [waits, {phase: Failing over, readyInstances: 2, conditions: [Ready=False]}, *three]
  - [ready, &healthy {phase: Cluster in healthy state, readyInstances: 3, conditions: [Ready=True]}, *three]
  - [waits, *healthy, {spec: {instances: 3}, metadata: {annotations: {cnpg.io/hibernation: "on"}}}]
  - [fails, {phase: Cluster is unrecoverable and needs manual intervention, conditions: [Ready=False]}, *three]
  - [waits, *healthy, {spec: {instances: 3}, metadata: {annotations: {cnpg.io/reconciliationLoop: disabled}}}]
  - [waits, *healthy, {spec: {instances: 5}}]
Backup.postgresql.cnpg.io:
  - [waits, null]
  - [waits, {phase: running}]
  - [ready, {phase: completed}]
  - [fails, {phase: failed}]
ScheduledBackup.postgresql.cnpg.io:
  - [waits, null]
  - [ready, {lastCheckTime: "2026-01-01T00:00:00Z"}]
Pooler.postgresql.cnpg.io:
  - [waits, null]
  - [waits, {phase: inactive}]
  - [ready, {phase: active, instances: 1}]
  - [ready, {instances: 2}, {spec: {instances: 2}}]
  - [fails, {phase: failed}]
Database.postgresql.cnpg.io Publication.postgresql.cnpg.io:
  - [waits, null]
  - [ready, {applied: true, observedGeneration: 2}]
  - [fails, {applied: false, message: no such role}]
  - [fails, {applied: false, observedGeneration: 1, message: no such role}]
  - [waits, {applied: true, observedGeneration: 1}]

Kafka.kafka.strimzi.io KafkaTopic.kafka.strimzi.io KafkaConnector.kafka.strimzi.io:
  - [waits, null]
  - [waits, [NotReady=True Creating]]
  - [waits, [ReconciliationPaused=True]]
  - [ready, {observedGeneration: 2, conditions: [Warning=True, Ready=True]}]
  - [fails, {observedGeneration: 2, conditions: ["NotReady=True InvalidResourceException: no listeners"]}]
  - [fails, {observedGeneration: 2, conditions: ["Ready=False NotSupported: fewer partitions"]}]
  - [waits, {observedGeneration: 1, conditions: [Ready=True]}]
KafkaTopic.kafka.strimzi.io:
  - [waits, {replicasChange: {state: ongoing}, conditions: [Ready=True]}]
KafkaConnector.kafka.strimzi.io:
  - [fails, {connectorStatus: {tasks: [{state: FAILED}]}, conditions: [Ready=True]}]
KafkaNodePool.kafka.strimzi.io:
  - [waits, null]
  - [ready, {observedGeneration: 2, nodeIds: [0], replicas: 1}]
  - [waits, {observedGeneration: 1, nodeIds: [0], replicas: 1}]
KafkaRebalance.kafka.strimzi.io:
  - [waits, [ProposalReady=True]]
  - [ready, [Ready=True]]
  - [ready, null, {metadata: {annotations: {strimzi.io/rebalance-template: "true"}}}]
StrimziPodSet.core.strimzi.io:
  - [waits, null, &two {spec: {pods: [{}, {}]}}]
  - [waits, {pods: 2, currentPods: 1, readyPods: 2}, *two]
  - [ready, {pods: 2, currentPods: 2, readyPods: 2}, *two]

ScaledObject.keda.sh ScaledJob.keda.sh:
  - [waits, null]
  - [waits, [Ready=Unknown, Active=Unknown]]
  - [waits, [Ready=True, "Paused=True: it is paused"]]
  - [ready, [Ready=True, Active=False, Fallback=Unknown, Paused=Unknown]]
  - [fails, ["Ready=False TriggerError: no such queue", Active=False, Paused=False]]
  - [fails, [Ready=True, Active=False, "Fallback=True: a trigger falls back"]]
  - [waits, [Ready=True @1]]
CloudEventSource.eventing.keda.sh:
  - [waits, null]
  - [ready, [Active=True]]
  - [fails, [Active=False]]

Service.serving.knative.dev Route.serving.knative.dev Revision.serving.knative.dev:
  - [waits, null]
  - [waits, {observedGeneration: 2, conditions: [Ready=Unknown]}]
  - [ready, {observedGeneration: 2, conditions: [Ready=True, Active=False NoTraffic]}]
  - [fails, {observedGeneration: 2, conditions: ["Ready=False RevisionFailed: no such image"]}]
  - [waits, {observedGeneration: 1, conditions: [Ready=True]}]
KnativeServing.operator.knative.dev:
  - [waits, null]
  - [waits, [Ready=False]]
  - [ready, [Ready=True]]

Prometheus.monitoring.coreos.com Alertmanager.monitoring.coreos.com ThanosRuler.monitoring.coreos.com:
  - [waits, null]
  - [waits, [Available=False NoPodReady @2, Reconciled=True @2]]
  - [waits, [Available=Degraded SomePodsNotReady @2, Reconciled=True @2]]
  - [waits, {replicas: 2, updatedReplicas: 1, conditions: [Available=True @2, Reconciled=True @2]}]
  - [ready, {replicas: 2, updatedReplicas: 2, conditions: [Available=True @2, Reconciled=True @2]}]
  - [fails, [Available=True @2, "Reconciled=False ReconciliationFailed @2: no such Secret"]]
  - [waits, [Available=True @1, Reconciled=True @1]]
ServiceMonitor.monitoring.coreos.com:
  - [ready, {bindings: [{conditions: [Accepted=True @2]}]}]
  - [fails, {bindings: [{conditions: ["Accepted=False InvalidConfiguration @2: bad relabelling"]}]}]

VolumeSnapshot.snapshot.storage.k8s.io VolumeSnapshotContent.snapshot.storage.k8s.io VolumeGroupSnapshot.groupsnapshot.storage.k8s.io:
  - [waits, null]
  - [waits, {readyToUse: false}]
  - [ready, {readyToUse: true}]
  - [fails, {readyToUse: false, error: {message: no such class}}]

Route.route.openshift.io:
  - [waits, null]
  - [waits, {ingress: [{host: a.example}]}]
  - [ready, &admitted {ingress: [{host: a.example, conditions: [Admitted=True]}]}]
  - [ready, *admitted, {spec: {host: a.example}}]
  - [waits, *admitted, {spec: {host: b.example}}]
  - [fails, {ingress: [{conditions: [Admitted=True]}, {conditions: ["Admitted=False HostAlreadyClaimed: it is taken"]}]}]

Rollout.argoproj.io:
  - [waits, null]
  - [waits, {observedGeneration: "2", phase: Progressing, conditions: [Available=True]}]
  - [waits, {observedGeneration: "2", phase: Paused}]
  - [ready, {observedGeneration: "2", phase: Healthy}]
  - [fails, {observedGeneration: "2", phase: Degraded, message: it was aborted}]
  - [waits, {observedGeneration: "1", phase: Healthy}]
  - [waits, {phase: Healthy, workloadObservedGeneration: "3"}, &fourth {metadata: {annotations: {rollout.argoproj.io/workload-generation: "4"}}}]
  - [ready, {phase: Healthy, workloadObservedGeneration: "4"}, *fourth]
  - [waits, {replicas: 1, updatedReplicas: 1, availableReplicas: 1, currentPodHash: b, stableRS: a, conditions: [Available=True]}]
  - [ready, {replicas: 1, updatedReplicas: 1, availableReplicas: 1, currentPodHash: b, stableRS: b, conditions: [Available=True]}]
  - [fails, [Available=True, Progressing=False RolloutAborted]]
AnalysisRun.argoproj.io Experiment.argoproj.io:
  - [waits, null]
  - [waits, {phase: Running}]
  - [waits, {phase: Inconclusive}]
  - [ready, {phase: Successful}]
  - [fails, {phase: Error}]

# Kinds that never get a status, and one that nothing describes.
? >-
  IAMRoleSelector.services.k8s.aws
  ProviderConfig.aws.upbound.io ClusterProviderConfig.aws.m.upbound.io ProviderConfigUsage.gcp.upbound.io
  ProviderConfig.helm.crossplane.io ClusterProviderConfig.kubernetes.m.crossplane.io StoreConfig.secrets.crossplane.io
  Composition.apiextensions.crossplane.io CompositionRevision.apiextensions.crossplane.io
  EnvironmentConfig.apiextensions.crossplane.io DeploymentRuntimeConfig.pkg.crossplane.io ImageConfig.pkg.crossplane.io
  ReferenceGrant.gateway.networking.k8s.io
  Alert.notification.toolkit.fluxcd.io Provider.notification.toolkit.fluxcd.io
  Password.generators.external-secrets.io ClusterGenerator.generators.external-secrets.io
  ImageCatalog.postgresql.cnpg.io ClusterImageCatalog.postgresql.cnpg.io ObjectStore.barmancloud.cnpg.io
  TriggerAuthentication.keda.sh ClusterTriggerAuthentication.keda.sh
  ClusterDomainClaim.networking.internal.knative.dev
  ServiceMonitor.monitoring.coreos.com PodMonitor.monitoring.coreos.com PrometheusRule.monitoring.coreos.com
  Probe.monitoring.coreos.com ScrapeConfig.monitoring.coreos.com AlertmanagerConfig.monitoring.coreos.com
  VolumeSnapshotClass.snapshot.storage.k8s.io VolumeGroupSnapshotClass.groupsnapshot.storage.k8s.io
  AnalysisTemplate.argoproj.io ClusterAnalysisTemplate.argoproj.io
  AppProject.argoproj.io
: - [ready, null]
