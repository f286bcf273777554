//! Base64, hashes, JSON, YAML and TOML. Most give their error as their result, as in Sprig and Helm.

use base64::Engine as _;
use base64::alphabet;
use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use data_encoding::BASE32;
use ring::digest;
use sha2::{Digest, Sha256, Sha512};

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::json::{self, ENTRY_BYTES, Numbers, Style};
use crate::gotemplate::text::hex;
use crate::gotemplate::toml;
use crate::gotemplate::value::{ListType, Map, MapType, Value};
use crate::gotemplate::yaml::{self, Dialect};

/// What sigs.k8s.io/yaml puts before an error of `encoding/json`.
const FROM_YAML: &str = "error unmarshaling JSON: while decoding JSON: ";

pub const FUNCTIONS: &[Function] = &[
    function("b64enc", "s", |cx, a| cx.text(STANDARD.encode(a[0].bytes()))),
    function("b64dec", "s", |cx, a| cx.text(from_base64(a[0].bytes()).unwrap_or_else(|it| it.message.clone().into()))),
    function("b32enc", "s", |cx, a| cx.text(BASE32.encode(a[0].bytes()))),
    function("b32dec", "s", |cx, a| {
        let decoded = BASE32.decode(&without_line_ends(a[0].bytes()));
        cx.text(decoded.unwrap_or_else(|error| format!("illegal base32 data at input byte {}", error.position).into()))
    }),
    function("sha1sum", "s", |cx, a| {
        hash(cx, a, |it| hex(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, it).as_ref()))
    }),
    function("sha256sum", "s", |cx, a| hash(cx, a, |bytes| hex(&Sha256::digest(bytes)))),
    function("sha512sum", "s", |cx, a| hash(cx, a, |bytes| hex(&Sha512::digest(bytes)))),
    function("adler32sum", "s", |cx, a| hash(cx, a, |bytes| adler2::adler32_slice(bytes).to_string())),
    function("toJson", "a", |cx, a| or_empty(to_json(cx, &a[0], Style::Compact))),
    function("mustToJson", "a", |cx, a| to_json(cx, &a[0], Style::Compact)),
    function("toPrettyJson", "a", |cx, a| or_empty(to_json(cx, &a[0], Style::Indented))),
    function("mustToPrettyJson", "a", |cx, a| to_json(cx, &a[0], Style::Indented)),
    function("toRawJson mustToRawJson", "a", |cx, a| to_json(cx, &a[0], Style::Raw)),
    function("mustFromJson", "s", |cx, a| from_json(cx, a[0].bytes())),
    function("fromJson", "s", |cx, a| as_map(from_json(cx, a[0].bytes()), MapType::Nil, "")),
    function("fromJsonArray", "s", |cx, a| as_list(from_json(cx, a[0].bytes()), ListType::Nil, "")),
    function("toYaml", "a", |cx, a| to_yaml(cx, &a[0])),
    function("toYamlPretty", "a", |cx, a| write_yaml(cx, &a[0], Dialect::V3)),
    function("fromYaml", "s", |cx, a| as_map(from_yaml(cx, a[0].bytes()), MapType::Any, FROM_YAML)),
    function("fromYamlArray", "s", |cx, a| as_list(from_yaml(cx, a[0].bytes()), ListType::Any, FROM_YAML)),
    function("toToml", "a", |cx, a| {
        let text = toml::write(&a[0], &mut cx.budget).or_else(|fault| fault.forgive().map(String::into_bytes))?;
        cx.text(text)
    }),
    function("fromToml", "s", |cx, a| as_map(toml::read(&a[0].lossy(), &mut cx.budget), MapType::Any, "")),
];

fn without_line_ends(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect()
}

pub fn from_base64(text: &[u8]) -> Result<Vec<u8>> {
    const LENIENT: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let digits = without_line_ends(text);
    LENIENT.decode(&digits).map_err(|_| {
        let stray = text.iter().position(|byte| !byte.is_ascii_alphanumeric() && !b"+/\r\n".contains(byte));
        let at = stray.unwrap_or(text.len() - digits.len() % 4);
        Fault::new(format!("illegal base64 data at input byte {at}"))
    })
}

fn hash(context: &mut Context, arguments: &[Value], digest: fn(&[u8]) -> String) -> Result<Value> {
    context.budget.scan(2 * arguments[0].bytes().len())?;
    context.text(digest(arguments[0].bytes()))
}

fn or_empty(text: Result<Value>) -> Result<Value> {
    text.or_else(|fault| fault.forgive().map(|_| Value::text("")))
}

fn to_json(context: &mut Context, value: &Value, style: Style) -> Result<Value> {
    json::write(value, style, &mut context.budget).and_then(|text| context.text(text))
}

pub fn to_yaml(context: &mut Context, value: &Value) -> Result<Value> {
    write_yaml(context, value, Dialect::V2)
}

fn write_yaml(context: &mut Context, value: &Value, dialect: Dialect) -> Result<Value> {
    let text = yaml::write(value, dialect, &mut context.budget);
    or_empty(text.and_then(|text| context.text(text.strip_suffix(b"\n").unwrap_or(&text))))
}

fn from_json(context: &mut Context, text: &[u8]) -> Result<Value> {
    // The parser's own tree is paid for before it is built.
    let count = |signs: &[u8]| text.iter().filter(|byte| signs.contains(byte)).count();
    context.budget.work(text.len() / 8)?;
    context.budget.allocate(ENTRY_BYTES * (count(b",[") + 8 * count(b"{")))?;
    let json = serde_json::from_str(&String::from_utf8_lossy(text)).map_err(|error| {
        let first = text.trim_ascii_start().first().filter(|first| !b"{[\"-0123456789tfn".contains(first));
        Fault::new(match first {
            Some(first) => format!("invalid character {:?} looking for beginning of value", char::from(*first)),
            None if error.is_eof() => "unexpected end of JSON input".into(),
            None => format!("invalid JSON: {error}"),
        })
    })?;
    json::convert(&json, Numbers::Float64, &mut context.budget, 0)
}

fn from_yaml(context: &mut Context, text: &[u8]) -> Result<Value> {
    yaml::read(text, &mut context.budget)
        .or_else(|fault| Err(Fault::new(format!("error converting YAML to JSON: {}", fault.forgive()?))))
}

fn mismatch(prefix: &str, found: &Value, wanted: &str) -> String {
    let found = match found {
        Value::Map(_) => "object",
        Value::List(_) => "array",
        Value::Float(_) => "number",
        other => other.kind_name(),
    };
    format!("{prefix}json: cannot unmarshal {found} into Go value of type {wanted}")
}

/// What is no map gives one with the key `Error`.
fn as_map(read: Result<Value>, for_null: MapType, prefix: &str) -> Result<Value> {
    let message = match read {
        Ok(Value::Nil) => return Ok(Value::Map(Map::new(for_null, Vec::new()))),
        Ok(map @ Value::Map(_)) => return Ok(map),
        Ok(other) => mismatch(prefix, &other, "map[string]interface {}"),
        Err(fault) => fault.forgive()?,
    };
    Ok(Value::Map(Map::from_pairs(MapType::Any, [("Error", Value::text(message))])))
}

/// What is no list gives one that holds the error.
fn as_list(read: Result<Value>, for_null: ListType, prefix: &str) -> Result<Value> {
    let message = match read {
        Ok(Value::Nil) => return Ok(Value::list(for_null, Vec::new())),
        Ok(list @ Value::List(_)) => return Ok(list),
        Ok(other) => mismatch(prefix, &other, "[]interface {}"),
        Err(fault) => fault.forgive()?,
    };
    Ok(Value::list(ListType::Any, vec![Value::text(message)]))
}
