//! The functions that Kubernetes 1.34 allows in a new CRD's rules.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::types::Type;

/// Names, and the signatures that each has. A method's name starts with a dot, and its first parameter is its target.
/// The result comes last. `[A]` is a list, `A:B` a map, and `?A` an optional.
const DECLARED: &[(&str, &str)] = &[
    ("_?_:_", "bool A A A"),
    ("!_ @notFalse", "bool bool"),
    ("_==_ _!=_", "A A bool"),
    ("_+_", "bytes bytes bytes"),
    ("_+_ _-_ _*_ _/_", "double double double, int int int"),
    ("_+_", "[A] [A] [A], string string string, duration timestamp timestamp"),
    ("_+_ _-_ _*_ _/_ _%_", "uint uint uint"),
    ("_+_ _-_", "duration duration duration, timestamp duration timestamp"),
    ("_-_", "timestamp timestamp duration"),
    ("_%_", "int int int"),
    ("-_", "double double, int int"),
    (
        "_<_ _<=_ _>_ _>=_",
        "bool bool bool, int int bool, int double bool, int uint bool, uint uint bool, uint double bool, \
         uint int bool, double double bool, double int bool, double uint bool, string string bool, bytes bytes bool, \
         timestamp timestamp bool, duration duration bool",
    ),
    ("_[_]", "[A] int A, A:B A B, ?[A] int ?A, ?A:B A ?B"),
    ("_[?_]", "[A] int ?A, ?[A] int ?A, A:B A ?B, ?A:B A ?B"),
    ("_in_", "A [A] bool, A A:B bool"),
    ("@mapInsert", "A:B A B A:B, A:B A:B A:B"),
    ("size .size", "bytes int, [A] int, A:B int, string int"),
    ("type", "A type"),
    ("dyn", "A dyn"),
    ("bool", "bool bool, string bool"),
    ("bytes", "bytes bytes, string bytes"),
    ("double", "double double, int double, string double, uint double"),
    ("duration", "duration duration, int duration, string duration"),
    ("int", "int int, double int, duration int, string int, timestamp int, uint int"),
    ("uint", "uint uint, double uint, int uint, string uint"),
    ("timestamp", "timestamp timestamp, int timestamp, string timestamp"),
    (
        "string",
        "string string, bool string, bytes string, double string, duration string, int string, timestamp string, \
         uint string, ip string, cidr string",
    ),
    (".contains .startsWith .endsWith .matches matches", "string string bool"),
    (
        ".getFullYear .getMonth .getDayOfYear .getDayOfMonth .getDate .getDayOfWeek .getHours .getMinutes .getSeconds \
         .getMilliseconds",
        "timestamp int, timestamp string int",
    ),
    (".getHours .getMinutes .getSeconds .getMilliseconds", "duration int"),
    ("optional.of optional.ofNonZeroValue", "A ?A"),
    ("optional.none", "?A"),
    ("optional.unwrap .unwrapOpt", "[?A] [A]"),
    (".value", "?A A"),
    (".hasValue", "?A bool"),
    (".or", "?A ?A ?A"),
    (".orValue", "?A A A"),
    (".first .last", "[A] ?A"),
    (".charAt .substring", "string int string"),
    (".substring", "string int int string"),
    (".indexOf .lastIndexOf", "[A] A int, string string int, string string int int"),
    (".lowerAscii .upperAscii .trim strings.quote", "string string"),
    (".replace", "string string string string, string string string int string"),
    (".split .findAll", "string string [string], string string int [string]"),
    (".find", "string string string"),
    (".format", "string [dyn] string"),
    (".join", "[string] string, [string] string string"),
    ("sets.contains sets.equivalent sets.intersects", "[A] [A] bool"),
    (
        ".isSorted",
        "[int] bool, [uint] bool, [double] bool, [bool] bool, [duration] bool, [timestamp] bool, [string] bool, \
         [bytes] bool",
    ),
    (".sum .min .max", "[int] int, [uint] uint, [double] double, [duration] duration"),
    (".min .max", "[bool] bool, [timestamp] timestamp, [string] string, [bytes] bytes"),
    ("isURL isQuantity isIP isCIDR isSemver ip.isCanonical", "string bool"),
    ("url", "string url"),
    (".getScheme .getHost .getHostname .getPort .getEscapedPath", "url string"),
    (".getQuery", "url string:[string]"),
    ("quantity", "string quantity"),
    ("sign .asInteger", "quantity int"),
    (".isInteger", "quantity bool"),
    (".asApproximateFloat", "quantity double"),
    (".add .sub", "quantity quantity quantity, quantity int quantity"),
    (".isGreaterThan .isLessThan", "quantity quantity bool, semver semver bool"),
    (".compareTo", "quantity quantity int, semver semver int"),
    ("semver", "string semver, string bool semver"),
    ("isSemver", "string bool bool"),
    (".major .minor .patch", "semver int"),
    ("ip", "string ip"),
    (".family", "ip int"),
    (".isUnspecified .isLoopback .isLinkLocalMulticast .isLinkLocalUnicast .isGlobalUnicast", "ip bool"),
    ("cidr", "string cidr"),
    (".containsIP", "cidr string bool, cidr ip bool"),
    (".containsCIDR", "cidr string bool, cidr cidr bool"),
    (".ip", "cidr ip"),
    (".prefixLength", "cidr int"),
    (".masked", "cidr cidr"),
    ("format.named", "string ?format"),
    (
        "format.dns1123Label format.dns1123Subdomain format.dns1035Label format.qualifiedName \
         format.dns1123LabelPrefix format.dns1123SubdomainPrefix format.dns1035LabelPrefix format.labelValue \
         format.uri format.uuid format.byte format.date format.datetime",
        "format",
    ),
    (".validate", "format string ?[string]"),
];
/// How many type variables a signature can have.
pub(super) const VARIABLES: usize = 2;

#[derive(Debug)]
pub(super) struct Overload {
    pub is_method: bool,
    pub parameters: Vec<Type<'static>>,
    pub result: Type<'static>,
}

static FUNCTIONS: LazyLock<BTreeMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let mut functions = BTreeMap::<_, Vec<_>>::new();
    for (names, signatures) in DECLARED {
        for name in names.split_whitespace() {
            functions.entry(name.trim_start_matches('.')).or_default().extend(signatures.split(',').map(|signature| {
                let mut parameters: Vec<Type> = signature.split_whitespace().map(spelled).collect();
                Overload { is_method: name.starts_with('.'), result: parameters.pop().unwrap_or(Type::Dyn), parameters }
            }));
        }
    }
    functions
});

fn spelled(text: &'static str) -> Type<'static> {
    if let Some(inner) = text.strip_prefix('?') {
        return spelled(inner).optional();
    } else if let Some((key, value)) = text.split_once(':') {
        return spelled(key).map_to(spelled(value));
    } else if text.starts_with('[') {
        return spelled(&text[1..text.len() - 1]).list();
    }
    match text {
        "A" => Type::Variable(0),
        "B" => Type::Variable(1),
        "type" => Type::Of(Box::new(Type::Variable(0))),
        _ => simple(text).unwrap_or(Type::Named(text)),
    }
}

fn simple(name: &str) -> Option<Type<'static>> {
    Some(match name {
        "dyn" => Type::Dyn,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "uint" => Type::Uint,
        "double" => Type::Double,
        "string" => Type::String,
        "bytes" => Type::Bytes,
        "duration" => Type::Duration,
        "timestamp" => Type::Timestamp,
        _ => return None,
    })
}

pub(super) fn overloads(name: &str) -> &'static [Overload] {
    FUNCTIONS.get(name).map_or(&[], Vec::as_slice)
}

/// The functions that a rule can spell.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().copied().filter(|name| name.starts_with(char::is_alphabetic))
}

/// The type that a name such as `string` stands for.
pub(super) fn type_named(name: &str) -> Option<Type<'static>> {
    Some(match name {
        "dyn" | "duration" | "timestamp" => return None,
        "list" => Type::Dyn.list(),
        "map" => Type::Dyn.map_to(Type::Dyn),
        "null_type" => Type::Null,
        "type" => Type::Of(Box::new(Type::Dyn)),
        "optional_type" => Type::Dyn.optional(),
        "net.IP" => Type::Named("ip"),
        "net.CIDR" => Type::Named("cidr"),
        "google.protobuf.Duration" => Type::Duration,
        "google.protobuf.Timestamp" => Type::Timestamp,
        _ if name.starts_with("google.protobuf.") => Type::Dyn,
        _ => simple(name)?,
    })
}
