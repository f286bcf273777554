//! Listing objects, a page at a time.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Client;
use super::client::{Call, collection_path, escape, unreadable};
use super::head::Head;
use crate::kinds::Kind;
use crate::object::{Failure, Name, Object, Resource, Selector};

const PAGE: usize = 250;

/// Some objects of one kind.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope {
    pub resource: Arc<Resource>,
    /// Empty for all.
    pub namespace: String,
    pub selector: Selector,
    /// Only the objects with this name.
    pub name: Option<String>,
    /// Whether the server is to send nothing but each object's metadata.
    pub metadata_only: bool,
}

impl Scope {
    pub fn all(resource: Arc<Resource>) -> Scope {
        Scope { resource, namespace: String::new(), selector: Selector::default(), name: None, metadata_only: false }
    }

    /// The path, with a query that starts with `query`.
    pub(super) fn path(&self, query: &str) -> String {
        let mut path = collection_path(&self.resource, &self.namespace) + "?" + query;
        if !self.selector.is_empty() {
            path.push_str("&labelSelector=");
            escape(&self.selector.to_string(), &mut path);
        }
        if let Some(name) = &self.name {
            path.push_str("&fieldSelector=");
            let name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            escape(&format!("metadata.name={name}"), &mut path);
        }
        path
    }
}

/// An object of a list or a watch. Only its name and version are read until more is asked for.
pub struct Item<'a> {
    pub name: Name,
    /// The `resourceVersion`; 0 when it is not a number.
    pub version: u64,
    pub(super) position: Cow<'a, str>,
    kind: &'a Kind,
    json: &'a str,
}

impl<'a> Item<'a> {
    pub(super) fn new(kind: &'a Kind, json: &'a str) -> Result<Item<'a>, Failure> {
        let metadata = Head::of(json)?;
        let (name, position) = (Name::new(&metadata.namespace, &metadata.name), metadata.resource_version);
        Ok(Item { name, version: position.parse().unwrap_or(0), position, kind, json })
    }

    /// None for an object that is nested too deep to be read. It must not keep the others from being read.
    pub fn object(&self) -> Option<Arc<Object>> {
        let Ok(Value::Object(mut fields)) = serde_json::from_str(self.json) else {
            tracing::warn!(kind = self.kind.name, name = %self.name, "an object is nested too deep, and is ignored");
            return None;
        };
        // The items of a built-in kind's list lack these.
        for (key, value) in [("apiVersion", &self.kind.api_version), ("kind", &self.kind.name)] {
            if fields.get(key).is_none_or(|found| found != value) {
                fields.insert(key.into(), value.as_str().into());
            }
        }
        Some(Object::new(fields.into()))
    }
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    r#continue: String,
}

impl Client {
    pub async fn list(&self, scope: &Scope) -> Result<Vec<Arc<Object>>, Failure> {
        let mut objects = Vec::new();
        self.pages(scope, |_, items| objects.extend(items.iter().filter_map(Item::object))).await?;
        Ok(objects)
    }

    /// Gives each page with the list's version, and returns the position to watch from.
    pub async fn pages(&self, scope: &Scope, mut take: impl FnMut(u64, &[Item])) -> Result<String, Failure> {
        let mut next = String::new();
        loop {
            let position;
            (position, next) = self.page(scope, PAGE, &next, &mut take).await?;
            if next.is_empty() {
                return Ok(position);
            }
        }
    }

    /// Whether there is any object, and the position to watch from.
    pub async fn peek(&self, scope: &Scope) -> Result<(bool, String), Failure> {
        let mut any = false;
        let (position, next) = self.page(scope, 1, "", |_, items| any = !items.is_empty()).await?;
        Ok((any || !next.is_empty(), position))
    }

    /// Returns the list's position, and the token of the next page.
    async fn page(
        &self,
        scope: &Scope,
        limit: usize,
        token: &str,
        take: impl FnOnce(u64, &[Item]),
    ) -> Result<(String, String), Failure> {
        let mut query = format!("limit={limit}");
        if !token.is_empty() {
            query.push_str("&continue=");
            escape(token, &mut query);
        }
        let mut call = Call::get("list", scope.path(&query));
        if scope.metadata_only {
            call.accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        }
        let body = self.fetch(call).await.map_err(|failure| self.explain_missing(&scope.resource, failure))?;
        let Page { metadata, items } = serde_json::from_slice(&body).map_err(unreadable)?;
        let items = items.into_iter().flatten().map(|json| Item::new(&scope.resource.kind, json.get()));
        take(metadata.resource_version.parse().unwrap_or(0), &items.collect::<Result<Vec<_>, _>>()?);
        Ok((metadata.resource_version, metadata.r#continue))
    }
}
