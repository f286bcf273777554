//! The keys of the rule format. The parser checks against these tables, and the editors' schema is made from them.

pub struct Key {
    pub name: &'static str,
    pub form: Form,
    pub required: bool,
    pub doc: &'static str,
}

/// What is written under a key.
pub enum Form {
    Any,
    String,
    Boolean,
    Count,
    Duration,
    /// A Jinja expression without braces, or a boolean.
    Expression,
    /// Any value, in whose strings Jinja runs.
    Template,
    /// A map of labels, or a selector string.
    Selector,
    /// A field's type in SimpleSchema notation, or a map of fields.
    Schema,
    OneOf(&'static [&'static str]),
    List(&'static Form),
    /// A map whose keys the author chooses.
    Named(&'static Form),
    Section(&'static [Key]),
}

pub const fn key(name: &'static str, form: Form, doc: &'static str) -> Key {
    Key { name, form, required: false, doc }
}

pub const fn required(name: &'static str, form: Form, doc: &'static str) -> Key {
    Key { name, form, required: true, doc }
}

pub(crate) const SCOPES: &[&str] = &["Namespaced", "Cluster"];
const STRINGS: Form = Form::List(&Form::String);
const FORMAT: Key = key("format", Form::Count, "The rule format's version; 1 when absent.");
const VARS: Key = key("vars", Form::Named(&Form::Template), "Named values, read as `vars.NAME`.");
const TYPES: Key = key("types", Form::Named(&Form::Schema), "Named shapes and scalar aliases for schemas.");
const API_VERSION: Key = required("apiVersion", Form::String, "The kind's group and version, such as `apps/v1`.");
const KIND: Key = required("kind", Form::String, "The kind, such as `Deployment`.");
const PLURAL: Key = key("plural", Form::String, "The kind's plural; guessed when absent.");
const IF: Key = key("if", Form::Expression, "When false, it is not wanted and reads as none.");
const FOR: Key = key("for", Form::String, "`item in expression`: once for each item.");
const SCOPE: Key =
    key("scope", Form::OneOf(SCOPES), "Whether a custom kind is namespaced, for permissions; guessed when absent.");
const HEALTHS: Key = key(
    "health",
    Form::Named(&Form::Section(HEALTH)),
    "When other controllers' objects are ready, by `Kind.group`, group or `*.suffix`.",
);
const CROSS_NAMESPACE: Key =
    key("crossNamespace", Form::Boolean, "Allows it outside a namespaced parent's namespace, or cluster-scoped.");

pub const RULE: &[Key] = &[
    FORMAT,
    key("name", Form::String, "The rule's identity; the kind in lower case when absent."),
    key("formerly", STRINGS, "Earlier names, whose children this rule keeps."),
    required("watch", Form::Section(WATCH), "The kind of the parents."),
    key("crd", Form::Section(CRD), "Present: the engine generates and installs the CRD."),
    key("use", STRINGS, "Libraries whose vars, types and health this rule can use."),
    key("env", Form::Named(&Form::Any), "Operator variables that templates may read, with defaults; null if required."),
    VARS,
    HEALTHS,
    key("lookups", Form::Named(&Form::Section(LOOKUP)), "Objects to read and watch, as `lookups.ID`."),
    key("children", Form::Named(&Form::Section(CHILD)), "The objects to keep, by id."),
    key("patches", Form::Named(&Form::Section(PATCH)), "Fields to keep on objects that the rule does not own, by id."),
    key("status", Form::Named(&Form::Template), "Fields for the parent's status."),
    key("conditions", Form::Named(&Form::Section(CONDITION)), "Extra conditions, by type."),
    key("finalize", Form::Section(FINALIZE), "Holds a deleted parent until these children are ready."),
    key("expire", Form::String, "The moment at which the engine deletes the parent, templated; never for none."),
    key("permissions", Form::List(&Form::Section(PERMISSION)), "RBAC rules that cannot be derived, such as `bind`."),
    key(
        "rollout",
        Form::Section(ROLLOUT),
        "How a change of this rule reaches existing parents; all at once when absent.",
    ),
];

pub const LIBRARY: &[Key] =
    &[FORMAT, required("library", Form::String, "The name that rules `use`."), VARS, TYPES, HEALTHS];

pub(crate) const HEALTH: &[Key] = &[
    key("ready", Form::Expression, "Whether `self`, the live object, is ready."),
    key("failed", Form::Expression, "Whether it will not get ready by waiting."),
];

pub const WATCH: &[Key] = &[
    API_VERSION,
    KIND,
    PLURAL,
    SCOPE,
    key("selector", Form::Selector, "Only objects with these labels are parents."),
    key("removeFinalizers", STRINGS, "A former operator's finalizers, to take off the parents."),
];

pub const CRD: &[Key] = &[
    key("description", Form::String, "What the kind is for, as `kubectl explain` and OLM show it."),
    PLURAL,
    key("scope", Form::OneOf(SCOPES), "Where parents live; Namespaced when absent."),
    key("versions", STRINGS, "Earlier versions, which are still served and are marked as deprecated."),
    key("shortNames", STRINGS, "Short names for kubectl."),
    key("categories", STRINGS, "Groups of kinds for kubectl, such as `all`."),
    key("columns", Form::Named(&Form::String), "Columns for `kubectl get`: title to JSONPath."),
    key("scale", Form::Section(SCALE), "Lets `kubectl scale` and autoscalers work on the parent."),
    key("validations", Form::List(&Form::Section(VALIDATION)), "CEL rules, with `self` the spec."),
    TYPES,
    key("spec", Form::Named(&Form::Schema), "The spec's fields, each as `type | marker=value ...`."),
    key("status", Form::Named(&Form::Schema), "Types of status fields; one without accepts any value."),
    key("openAPI", Form::Named(&Form::Any), "A plain OpenAPI schema for the spec, instead of `spec`."),
    key("allowBreaking", Form::Boolean, "Allows a change that would break stored objects."),
];

pub const SCALE: &[Key] = &[
    required("spec", Form::String, "The path of the wanted count, such as `.spec.size`."),
    required("status", Form::String, "The path of the observed count, such as `.status.replicas`."),
    key("selector", Form::String, "The path of the pods' selector string, which autoscalers need."),
];

pub const VALIDATION: &[Key] = &[
    required("rule", Form::String, "A CEL expression that must hold."),
    key("message", Form::String, "What the user is told when it does not."),
];

pub const LOOKUP: &[Key] = &[
    API_VERSION,
    KIND,
    PLURAL,
    SCOPE,
    key("name", Form::String, "Reads this one object; its readers wait for it."),
    key("selector", Form::Selector, "Reads the objects with these labels, as a list sorted by name."),
    key("namespace", Form::String, "Where to look; the parent's namespace when absent, and all for `*`."),
    key("optional", Form::Boolean, "A missing object reads as none, and nothing waits for it."),
    IF,
    FOR,
    CROSS_NAMESPACE,
];

pub const CHILD: &[Key] = &[
    required("template", Form::Named(&Form::Template), "The object. Its name and namespace default to the parent's."),
    PLURAL,
    SCOPE,
    IF,
    FOR,
    key("after", STRINGS, "Children and patches that must be ready before this one is created or updated."),
    key("ready", Form::Expression, "Replaces the built-in health check; `self` is the live object."),
    key("failed", Form::Expression, "Whether `self` will not get ready by waiting, which stalls the parent."),
    key("update", Form::OneOf(&["apply", "once", "recreate"]), "How a change reaches it; apply when absent."),
    key("delete", Form::String, "`cascade` or `retain`; templated. Kinds that hold data default to retain."),
    key("prune", Form::OneOf(&["eager"]), "Prunes its unwanted objects even while a sibling is refused."),
    key("adopt", Form::Boolean, "Takes over an existing object that no one else controls."),
    key("ignore", Form::Template, "Paths set at creation whose live value is then kept."),
    key("generate", Form::Named(&Form::Section(GENERATE)), "Keys of a Secret to fill once with random text."),
    CROSS_NAMESPACE,
];

/// A child that has `chart` in place of `template`.
pub(crate) const CHART: &[Key] = &[
    required("chart", Form::String, "A Helm chart: the path of a folder or a .tgz, from this file."),
    key("values", Form::Template, "Merged over the chart's values; the parent's spec when absent."),
    key("release", Form::String, "The release's name, templated; the parent's when absent."),
    key("namespace", Form::String, "The release's namespace, templated; the parent's when absent."),
    key("kinds", STRINGS, "All that the chart may make, as `Kind.group`."),
    key("reads", STRINGS, "The kinds that its `lookup` may read, besides the release's own objects."),
    key("trusted", Form::Boolean, "A parent's author may have the operator's rights over these kinds."),
    key("adopt", Form::Boolean, "Takes over a Helm release of this name and chart."),
    IF,
    FOR,
    key("after", STRINGS, "Children and patches that must be ready before its objects are created or updated."),
    key("delete", Form::String, "`cascade` or `retain`, for all its objects; templated."),
    key("prune", Form::OneOf(&["eager"]), "Prunes its unwanted objects even while a sibling is refused."),
    key("ignore", Form::Named(&Form::Template), "By `Kind.group`: paths whose live value is kept."),
    CROSS_NAMESPACE,
];

pub(crate) const PATCH: &[Key] = &[
    required("template", Form::Named(&Form::Template), "The fields. The name and namespace default to the parent's."),
    PLURAL,
    SCOPE,
    key("if", Form::Expression, "When false, the fields are withdrawn."),
    FOR,
    key("after", STRINGS, "Children and patches that must be ready before this is applied."),
    key("force", Form::Boolean, "Takes a field that another manager holds with another value."),
    key("delete", Form::String, "`retain` leaves the fields when the patch or the parent goes; templated."),
    CROSS_NAMESPACE,
];

pub const GENERATE: &[Key] = &[
    key("length", Form::Count, "How many letters and digits; 32 when absent."),
    key("rotate", Form::String, "Templated text; when it changes, the value is made anew."),
];

pub const CONDITION: &[Key] = &[
    required("when", Form::Expression, "True, False, or Unknown for none."),
    key("reason", Form::String, "One CamelCase word, templated; the type when absent."),
    key("message", Form::String, "A sentence, templated."),
];

pub const FINALIZE: &[Key] = &[
    key("children", Form::Named(&Form::Section(CHILD)), "Objects to make when the parent is deleted."),
    key("ordered", Form::Boolean, "Deletes the children in the reverse of the order in which they are made."),
    key("timeout", Form::Duration, "Lets the parent go after this long, ready or not."),
];

pub const PERMISSION: &[Key] = &[
    required("apiGroups", STRINGS, "API groups; \"\" is the core group."),
    required("resources", STRINGS, "Plural names of resources."),
    key("resourceNames", STRINGS, "Limits it to these objects."),
    required("verbs", STRINGS, "What is allowed."),
];

pub const ROLLOUT: &[Key] = &[
    required("batch", Form::Count, "How many parents may be changed and not yet Ready at one time."),
    key("timeout", Form::Duration, "A parent that is not Ready after this long halts the rollout; 10m when absent."),
];
