//! What the API server demands of single fields of built-in kinds, beyond their types.

use base64::prelude::{BASE64_STANDARD, Engine as _};

use self::Demand::*;
use crate::object::{is_dns_label, is_dns_subdomain, is_label_value, parse_quantity};

pub(super) enum Demand {
    /// A map has each of these keys.
    Each(&'static [&'static str]),
    AtLeastOne(&'static [&'static str]),
    AtMostOne(&'static [&'static str]),
    Word(&'static [&'static str]),
    Between(i64, i64),
    Text(Form),
    Keys(Form),
    Values(Form),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Base64,
    DataKey,
    DnsLabel,
    LabelKey,
    LabelValue,
    AnnotationKey,
    PortName,
    Quantity,
}

/// Places that have the same type, by the end of their path.
pub(super) const TYPES: &[(&str, &str)] = &[
    (".metadata", "Metadata"),
    (".template.spec", "Pod.spec"),
    (".jobTemplate.spec", "Job.spec"),
    (".volumeClaimTemplates[].spec", "PersistentVolumeClaim.spec"),
    (".volumeClaimTemplate.spec", "PersistentVolumeClaim.spec"),
    ("Pod.spec.containers[]", "Container"),
    ("Pod.spec.initContainers[]", "Container"),
    ("Container.livenessProbe", "Probe"),
    ("Container.readinessProbe", "Probe"),
    ("Container.startupProbe", "Probe"),
    ("Deployment.spec", "Workload"),
    ("DaemonSet.spec", "Workload"),
    ("ReplicaSet.spec", "Workload"),
    ("StatefulSet.spec", "Workload"),
    ("Ingress.spec.defaultBackend", "Backend"),
    (".http.paths[].backend", "Backend"),
];

const HANDLERS: &[&str] = &["exec", "httpGet", "tcpSocket", "grpc"];
const PORT: Demand = Between(1, 65535);
const PROTOCOL: Demand = Word(&["TCP", "UDP", "SCTP"]);
const COUNT: Demand = Between(0, i32::MAX as i64);

/// By the whole path from a kind, or from one of [`TYPES`].
pub(super) const DEMANDS: &[(&str, Demand)] = &[
    ("Metadata.labels", Keys(Form::LabelKey)),
    ("Metadata.labels", Values(Form::LabelValue)),
    ("Metadata.annotations", Keys(Form::AnnotationKey)),
    ("ConfigMap.data", Keys(Form::DataKey)),
    ("ConfigMap.binaryData", Values(Form::Base64)),
    ("Secret.data", Keys(Form::DataKey)),
    ("Secret.data", Values(Form::Base64)),
    ("Secret.stringData", Keys(Form::DataKey)),
    ("Workload", Each(&["selector", "template"])),
    ("Workload.replicas", COUNT),
    ("Workload.template", Each(&["spec"])),
    ("Workload.strategy.type", Word(&["Recreate", "RollingUpdate"])),
    ("Workload.updateStrategy.type", Word(&["OnDelete", "RollingUpdate"])),
    ("Job.spec", Each(&["template"])),
    ("Job.spec.template.spec", Each(&["restartPolicy"])),
    ("CronJob.spec", Each(&["schedule", "jobTemplate"])),
    ("CronJob.spec.concurrencyPolicy", Word(&["Allow", "Forbid", "Replace"])),
    ("Pod.spec", Each(&["containers"])),
    ("Pod.spec.dnsPolicy", Word(&["ClusterFirst", "ClusterFirstWithHostNet", "Default", "None"])),
    ("Pod.spec.nodeSelector", Values(Form::LabelValue)),
    ("Pod.spec.tolerations[].effect", Word(&["NoExecute", "NoSchedule", "PreferNoSchedule"])),
    ("Pod.spec.volumes[]", Each(&["name"])),
    (
        "Pod.spec.volumes[]",
        AtMostOne(&["configMap", "secret", "emptyDir", "persistentVolumeClaim", "hostPath", "projected"]),
    ),
    ("Pod.spec.volumes[].name", Text(Form::DnsLabel)),
    ("Container", Each(&["name", "image"])),
    ("Container.name", Text(Form::DnsLabel)),
    ("Container.imagePullPolicy", Word(&["Always", "IfNotPresent", "Never"])),
    ("Container.env[]", Each(&["name"])),
    ("Container.env[]", AtMostOne(&["value", "valueFrom"])),
    ("Container.env[].valueFrom.configMapKeyRef", Each(&["name", "key"])),
    ("Container.env[].valueFrom.secretKeyRef", Each(&["name", "key"])),
    ("Container.ports[]", Each(&["containerPort"])),
    ("Container.ports[].containerPort", PORT),
    ("Container.ports[].name", Text(Form::PortName)),
    ("Container.ports[].protocol", PROTOCOL),
    ("Container.resources.limits", Values(Form::Quantity)),
    ("Container.resources.requests", Values(Form::Quantity)),
    ("Container.volumeMounts[]", Each(&["name", "mountPath"])),
    ("Probe", AtLeastOne(HANDLERS)),
    ("Probe", AtMostOne(HANDLERS)),
    ("Probe.httpGet", Each(&["port"])),
    ("Probe.httpGet.scheme", Word(&["HTTP", "HTTPS"])),
    ("Service.spec.type", Word(&["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"])),
    ("Service.spec.selector", Values(Form::LabelValue)),
    ("Service.spec.ports[]", Each(&["port"])),
    ("Service.spec.ports[].name", Text(Form::DnsLabel)),
    ("Service.spec.ports[].port", PORT),
    ("Service.spec.ports[].protocol", PROTOCOL),
    ("Ingress.spec", AtLeastOne(&["rules", "defaultBackend"])),
    ("Ingress.spec.rules[].http.paths[]", Each(&["pathType", "backend"])),
    ("Ingress.spec.rules[].http.paths[].pathType", Word(&["Exact", "ImplementationSpecific", "Prefix"])),
    ("Backend.service", Each(&["name", "port"])),
    ("Backend.service.port", AtMostOne(&["name", "number"])),
    ("PersistentVolumeClaim.spec", Each(&["accessModes", "resources"])),
    (
        "PersistentVolumeClaim.spec.accessModes[]",
        Word(&["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"]),
    ),
    ("PersistentVolumeClaim.spec.resources.requests", Values(Form::Quantity)),
    ("ResourceQuota.spec.hard", Values(Form::Quantity)),
    ("PodDisruptionBudget.spec", AtMostOne(&["minAvailable", "maxUnavailable"])),
    ("HorizontalPodAutoscaler.spec", Each(&["scaleTargetRef", "maxReplicas"])),
    ("NetworkPolicy.spec.policyTypes[]", Word(&["Egress", "Ingress"])),
    ("Role.rules[]", Each(&["apiGroups", "resources", "verbs"])),
    ("ClusterRole.rules[]", Each(&["verbs"])),
    ("ClusterRole.rules[]", AtLeastOne(&["apiGroups", "nonResourceURLs"])),
    ("RoleBinding", Each(&["roleRef"])),
    ("RoleBinding.roleRef.kind", Word(&["ClusterRole", "Role"])),
    ("RoleBinding.subjects[].kind", Word(&["Group", "ServiceAccount", "User"])),
    ("ClusterRoleBinding", Each(&["roleRef"])),
    ("ClusterRoleBinding.roleRef.kind", Word(&["ClusterRole"])),
    ("ClusterRoleBinding.subjects[].kind", Word(&["Group", "ServiceAccount", "User"])),
];

impl Form {
    pub fn admits(self, text: &str) -> bool {
        match self {
            // Go skips line breaks, and takes any bits after the last byte.
            Form::Base64 => matches!(
                BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")),
                Ok(_) | Err(base64::DecodeError::InvalidLastSymbol { .. })
            ),
            Form::DataKey => {
                text.len() <= 253 && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
            }
            Form::DnsLabel => is_dns_label(text),
            Form::LabelKey => {
                let (prefix, name) = text.split_once('/').unwrap_or(("none", text));
                is_dns_subdomain(prefix) && is_label_value(name)
            }
            Form::LabelValue => is_label_value(text),
            Form::AnnotationKey => Form::LabelKey.admits(&text.to_lowercase()),
            Form::PortName => {
                text.len() <= 15 && is_dns_label(text) && !text.contains("--") && text.contains(char::is_alphabetic)
            }
            Form::Quantity => parse_quantity(text.trim()).is_some(),
        }
    }

    /// What it is, and how to write one.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Form::Base64 => ("base64", "encode it; plain text goes in a Secret's `stringData` or a ConfigMap's `data`"),
            Form::DataKey => ("a valid key", "use letters, digits, `-`, `_` and `.`"),
            Form::DnsLabel => ("a DNS label", "use at most 63 lower-case letters, digits and `-`"),
            Form::LabelKey | Form::AnnotationKey => {
                ("a valid key", "use at most 63 letters, digits, `-`, `_` and `.`, after an optional `example.com/`")
            }
            Form::LabelValue => {
                ("a label's value", "use at most 63 letters, digits, `-`, `_` and `.`; or an annotation")
            }
            Form::PortName => ("a port's name", "use at most 15 lower-case letters, digits and `-`"),
            Form::Quantity => ("a quantity", "write it like 250m, 512Mi or 10Gi"),
        }
    }
}
