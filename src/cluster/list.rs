//! Listing objects, a page at a time.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::api::{Api, Call};
use super::discovery::Discovery;
use super::error::unreadable;
use super::head::Head;
use super::path::escape;
use super::scope::Scope;
use crate::kinds::Kind;
use crate::object::{Failure, Fetched, Name, Object, Projection};

/// A page is in memory whole, so the first is small, and the others are sized by the objects of the one before.
const FIRST_PAGE: usize = 50;
const PAGE_BYTES: usize = 512 << 10;

fn next_limit(objects: usize, bytes: usize) -> usize {
    (objects * PAGE_BYTES / bytes.max(1)).clamp(10, 250)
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
        self.projected(None)
    }

    pub(super) fn projected(&self, projection: Option<&Projection>) -> Option<Arc<Object>> {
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
        Some(Fetched::projected(fields.into(), projection).object)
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
    /// The token of the next page, which the last page lacks.
    r#continue: Option<String>,
    #[serde(skip)]
    next_limit: usize,
}

/// What a list of at most one object shows.
pub(super) struct Peek {
    pub is_empty: bool,
    /// The `resourceVersion` to watch from.
    pub position: String,
}

/// Lists one scope.
#[derive(Clone, Copy)]
pub(super) struct Lister<'a> {
    pub api: &'a Api,
    pub discovery: &'a Discovery,
    pub scope: &'a Scope,
}

impl Lister<'_> {
    /// Gives each page with the list's version, and returns the position to watch from.
    pub async fn pages(self, mut take: impl FnMut(u64, &[Item])) -> Result<String, Failure> {
        let mut page = self.page(FIRST_PAGE, None, &mut take).await?;
        while let Some(token) = page.r#continue {
            page = self.page(page.next_limit, Some(&token), &mut take).await?;
        }
        Ok(page.resource_version)
    }

    pub async fn peek(self) -> Result<Peek, Failure> {
        let mut count = 0;
        let page = self.page(1, None, |_, items| count = items.len()).await?;
        Ok(Peek { is_empty: count == 0 && page.r#continue.is_none(), position: page.resource_version })
    }

    async fn page(
        self,
        limit: usize,
        token: Option<&str>,
        take: impl FnOnce(u64, &[Item]),
    ) -> Result<PageMeta, Failure> {
        let Lister { api, discovery, scope } = self;
        let mut query = format!("limit={limit}");
        if let Some(token) = token {
            query.push_str("&continue=");
            escape(token, &mut query);
        }
        let mut call = Call::get("list", scope.path(&query));
        if scope.metadata_only {
            call.accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        }
        let body = api.fetch(call).await.map_err(|error| discovery.explain_missing(&scope.resource, error.into()))?;
        let Page { metadata, items } = serde_json::from_slice(&body).map_err(unreadable)?;
        let next_limit = next_limit(items.as_ref().map_or(0, Vec::len), body.len());
        let items = items.into_iter().flatten().map(|json| Item::new(&scope.resource.kind, json.get()));
        take(metadata.resource_version.parse().unwrap_or(0), &items.collect::<Result<Vec<_>, _>>()?);
        Ok(PageMeta { r#continue: metadata.r#continue.filter(|token| !token.is_empty()), next_limit, ..metadata })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_holds_fewer_objects_the_larger_they_are() {
        let table = [(50, 1 << 10, 250), (50, 16 << 10, 32), (32, 1 << 20, 10), (0, 0, 10)];
        for (objects, each, limit) in table {
            assert_eq!(next_limit(objects, objects * each), limit, "{objects} of {each} bytes");
        }
    }
}
