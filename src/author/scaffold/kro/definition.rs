//! Reading a ResourceGraphDefinition.

use super::cel::{Piece, pieces};
use crate::author::scaffold::edit::text;
use crate::kinds::Kind;
use crate::object::{is_dns_subdomain, is_dns_word};
use crate::yaml::{Diagnostic, Entry, Node, Place};

/// The second is its name in kro's first release.
pub const KINDS: [&str; 2] = ["ResourceGraphDefinition", "ResourceGroup"];
const SCHEMA_KEYS: &str =
    "apiVersion kind group scope spec types status validation additionalPrinterColumns shortNames categories metadata";
const RESOURCE_KEYS: &str = "id template externalRef includeWhen readyWhen forEach";

pub struct Definition<'a> {
    pub node: &'a Node,
    pub kind: Kind,
    pub schema: &'a Node,
    pub resources: Vec<Resource<'a>>,
    /// The keys that this bylaw does not know, outside the resources.
    pub unknown: Vec<&'a Entry>,
}

pub struct Resource<'a> {
    pub id: &'a str,
    pub role: Role,
    /// The `template` or the `externalRef`.
    pub object: &'a Node,
    pub kind: Kind,
    pub include_when: Vec<Expression<'a>>,
    pub ready_when: Vec<Expression<'a>>,
    /// Each variable with its list.
    pub for_each: Vec<(&'a str, Expression<'a>)>,
    pub unknown: Vec<&'a Entry>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Child,
    Lookup,
}

/// What a lone `${...}` holds.
pub struct Expression<'a> {
    pub source: &'a str,
    pub place: &'a Place,
}

pub fn kind_of(object: &Node) -> Kind {
    Kind::new(text(object, &["apiVersion"]), text(object, &["kind"]))
}

pub fn is_definition(object: &Node) -> bool {
    KINDS.iter().any(|name| kind_of(object).is("kro.run", name))
}

impl<'a> Definition<'a> {
    pub fn read(node: &'a Node) -> Result<Definition<'a>, Diagnostic> {
        let spec = required(node, "spec", "this definition")?;
        let schema = required(spec, "schema", "this definition's spec")?;
        let word = |key: &str, is_valid: fn(&str) -> bool| {
            let value = required(schema, key, "this schema")?;
            let text = value.string()?;
            is_valid(text)
                .then_some(text)
                .ok_or_else(|| Diagnostic::error(&value.place, format!("`{text}` cannot be the `{key}`")))
        };
        let group = given(schema, "group").map_or(Ok("kro.run"), |_| word("group", is_dns_subdomain))?;
        let api_version = format!("{group}/{}", word("apiVersion", is_dns_word)?);
        let kind = Kind::new(&api_version, word("kind", |text| is_dns_word(&text.to_lowercase()))?);
        let mut resources: Vec<Resource> = Vec::new();
        for node in list(spec, "resources")? {
            let resource = Resource::read(node)?;
            if resources.iter().any(|earlier| earlier.id == resource.id) {
                return Err(Diagnostic::error(&node.place, format!("two resources have the id `{}`", resource.id)));
            }
            resources.push(resource);
        }
        let unknown = [unknown(spec, "schema resources")?, unknown(schema, SCHEMA_KEYS)?].concat();
        Ok(Definition { node, kind, schema, resources, unknown })
    }

    pub fn is_namespaced(&self) -> bool {
        text(self.schema, &["scope"]) != "Cluster"
    }
}

impl<'a> Resource<'a> {
    fn read(node: &'a Node) -> Result<Resource<'a>, Diagnostic> {
        let id = required(node, "id", "this resource")?.string()?;
        let (role, object) = match (given(node, "template"), given(node, "externalRef")) {
            (Some(template), None) => (Role::Child, template),
            (None, Some(reference)) => (Role::Lookup, reference),
            _ => {
                return Err(Diagnostic::error(&node.place, format!("`{id}` needs either `template` or `externalRef`")));
            }
        };
        for key in ["apiVersion", "kind"] {
            required(object, key, &format!("the object of `{id}`"))?.string()?;
        }
        if role == Role::Lookup && ["name", "selector"].iter().all(|key| identity(object, key).is_none()) {
            let message = format!("the `externalRef` of `{id}` needs `metadata.name` or `metadata.selector`");
            return Err(Diagnostic::error(&object.place, message));
        }
        let expressions = |key| list(node, key)?.iter().map(Expression::read).collect::<Result<Vec<_>, _>>();
        let mut for_each = Vec::new();
        for dimension in list(node, "forEach")? {
            let [Entry { key, value, .. }] = dimension.map()? else {
                return Err(Diagnostic::error(&dimension.place, "an item of `forEach` names one variable"));
            };
            for_each.push((key.as_str(), Expression::read(value)?));
        }
        let (include_when, ready_when) = (expressions("includeWhen")?, expressions("readyWhen")?);
        let unknown = unknown(node, RESOURCE_KEYS)?;
        Ok(Resource { id, role, object, kind: kind_of(object), include_when, ready_when, for_each, unknown })
    }

    pub fn selector(&self) -> Option<&'a Node> {
        identity(self.object, "selector").filter(|_| self.role == Role::Lookup)
    }

    pub fn is_list(&self) -> bool {
        !self.for_each.is_empty() || self.selector().is_some()
    }
}

impl<'a> Expression<'a> {
    pub fn read(node: &'a Node) -> Result<Expression<'a>, Diagnostic> {
        match pieces(node.string()?.trim())[..] {
            [Piece::Expression(source)] => Ok(Expression { source, place: &node.place }),
            _ => Err(Diagnostic::error(&node.place, "expected one `${...}` and nothing else")),
        }
    }
}

pub fn given<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.get(key).filter(|value| !value.is_null())
}

/// An object's name, namespace or selector. In early releases of kro, an `externalRef` had no `metadata` around them.
pub fn identity<'a>(object: &'a Node, key: &str) -> Option<&'a Node> {
    object.get("metadata").and_then(|metadata| given(metadata, key)).or_else(|| given(object, key))
}

pub fn list<'a>(node: &'a Node, key: &str) -> Result<&'a [Node], Diagnostic> {
    node.get(key).map_or(Ok(&[]), Node::list)
}

pub fn entries<'a>(node: &'a Node, key: &str) -> Result<&'a [Entry], Diagnostic> {
    node.get(key).map_or(Ok(&[]), Node::map)
}

pub fn required<'a>(node: &'a Node, key: &str, owner: &str) -> Result<&'a Node, Diagnostic> {
    node.map()?;
    given(node, key).ok_or_else(|| Diagnostic::error(&node.place, format!("{owner} has no `{key}`")))
}

fn unknown<'a>(node: &'a Node, known: &str) -> Result<Vec<&'a Entry>, Diagnostic> {
    Ok(node.map()?.iter().filter(|entry| known.split(' ').all(|key| key != entry.key)).collect())
}
