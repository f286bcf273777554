//! What a definition says of its API besides the fields: names, validations and columns.

use anyhow::Result;

use super::definition::{Definition, given, list, required};
use super::tree;
use crate::author::scaffold::edit::text;
use crate::kinds::{Kind, Shape};
use crate::yaml::Node;

/// The endings that kro puts in the plural in a way of its own, as far as kinds tend to have them. The first that fits
/// counts.
const PLURALS: &str = "index:indices vertex:vertices vortex:vortices apex:apices codex:codices trix:trices \
                       radix:radices helix:helices appendix:appendices person:people child:children human:humans \
                       man:men criterion:criteria corpus:corpora radius:radii focus:foci media:media ysis:yses \
                       kinesis:kineses gnosis:gnoses thesis:theses genesis:geneses basis:bases ium:ia atum:ata \
                       trum:tra antum:anta dum:da eaf:eaves rf:rves lf:lves fe:ves iz:izzes ez:ezzes io:ios \
                       ano:anos lo:los to:tos oo:oos o:oes information:information equipment:equipment \
                       money:money rice:rice fish:fish ss:sses us:uses s:s";

/// The plural in the name of the CRD that kro makes for a kind.
pub fn plural(kind: &Kind) -> String {
    let name = kind.name.to_lowercase();
    let mut endings = PLURALS.split_whitespace().filter_map(|pair| pair.split_once(':'));
    let irregular = endings.find_map(|(one, many)| Some(format!("{}{many}", name.strip_suffix(one)?)));
    irregular.filter(|_| name != "alias").unwrap_or_else(|| kind.guess_plural())
}

/// The entries of `crd`, but for its columns.
pub fn entries(definition: &Definition, types: Vec<(String, Node)>, spec: Node) -> Result<Vec<(&'static str, Node)>> {
    let plural = Some(plural(&definition.kind)).filter(|it| *it != definition.kind.guess_plural());
    let mut api = Vec::from_iter(plural.map(|it| ("plural", tree::scalar(it))));
    let copied = |key| Some((key, given(definition.schema, key)?.clone()));
    api.extend(["scope", "shortNames", "categories"].into_iter().filter_map(copied));
    api.extend((!types.is_empty()).then(|| ("types", tree::map(types))));
    api.push(("spec", spec));
    let mut validations = Vec::new();
    for validation in list(definition.schema, "validation")? {
        let rule = ("rule", required(validation, "expression", "this validation")?.clone());
        let message = given(validation, "message").map(|it| ("message", it.clone()));
        validations.push(tree::map([rule].into_iter().chain(message)));
    }
    api.extend((!validations.is_empty()).then(|| ("validations", tree::list(validations))));
    Ok(api)
}

/// The lines of `crd.columns`.
pub fn columns(schema: &Node, spec: &Shape, notes: &mut Vec<String>) -> Result<String> {
    let mut columns = Vec::new();
    for column in list(schema, "additionalPrinterColumns")? {
        let name = required(column, "name", "this column")?.text()?;
        let node = required(column, "jsonPath", "this column")?;
        let path = node.string()?;
        // A rule has these already.
        let is_ready = path.replace('\'', "\"") == r#".status.conditions[?(@.type=="Ready")].status"#;
        if matches!(
            (&*name.to_lowercase(), path, is_ready),
            ("age", ".metadata.creationTimestamp", _) | ("ready", _, true)
        ) {
            continue;
        }
        let why = match Vec::from_iter(path.split('[').next().unwrap_or_default().split('.').skip(1))[..] {
            ["status", "state"] if schema.at(&["status", "state"]).is_none() => {
                Some("Ready and Reason take the place of kro's `state`".into())
            }
            ["status", key, ..] if !["conditions", "*", ""].contains(&key) && schema.at(&["status", key]).is_none() => {
                Some(format!("the status has no `{key}`"))
            }
            ["spec", ref keys @ ..] => undeclared(spec, keys).map(|key| format!("the spec has no `{key}`")),
            _ => None,
        };
        let is_taken = columns.iter().any(|(earlier, _)| *earlier == name);
        if let Some(why) = why.or_else(|| is_taken.then(|| "an earlier one has its name".into())) {
            notes.push(format!("the column {name} is left out: {why}"));
            continue;
        }
        if given(column, "priority").is_some_and(|it| it.to_json() != 0) || text(column, &["type"]) == "date" {
            notes.push(format!("the column {name} is always shown, as its plain value"));
        }
        columns.push((name, node.clone()));
    }
    if columns.is_empty() { Ok(String::new()) } else { tree::lines("columns", tree::map(columns), 2) }
}

/// The first of the keys that names no field.
fn undeclared<'k>(shape: &Shape, keys: &[&'k str]) -> Option<&'k str> {
    let (Shape::Object(fields), [key, rest @ ..]) = (shape, keys) else { return None };
    match fields.get(*key) {
        Some(field) => undeclared(field, rest),
        None => Some(*key).filter(|key| !key.is_empty() && *key != "*" && !key.ends_with('\\')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plural_is_the_one_in_kros_crd() {
        let cases = "WebApp:webapps Policy:policies Redis:redis Postgres:postgres Ingress:ingresses EventBus:eventbuses \
                     Repo:repoes Studio:studios SearchIndex:searchindices Sandbox:sandboxes Alias:aliases";
        for (kind, expected) in cases.split_whitespace().filter_map(|case| case.split_once(':')) {
            assert_eq!(plural(&Kind::new("kro.run/v1", kind)), expected);
        }
    }
}
