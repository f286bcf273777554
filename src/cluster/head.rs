//! Reading an object's name and version without reading the rest, which is mostly the echo of our own write.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor};

use super::error::unreadable;
use crate::object::{Failure, Text};

#[derive(Debug, Default, PartialEq)]
pub(super) struct Head<'a> {
    pub namespace: Cow<'a, str>,
    pub name: Cow<'a, str>,
    pub resource_version: Cow<'a, str>,
}

impl Head<'_> {
    pub fn of(json: &str) -> Result<Head<'_>, Failure> {
        let mut reader = Reader::default();
        // serde knows no way to stop early but an error.
        match (&mut reader).deserialize(&mut serde_json::Deserializer::from_str(json)) {
            Err(error) if !reader.done => Err(unreadable(error)),
            _ => Ok(reader.head),
        }
    }
}

#[derive(Default)]
struct Reader<'a> {
    head: Head<'a>,
    in_metadata: bool,
    done: bool,
}

impl<'a> DeserializeSeed<'a> for &mut Reader<'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'a> Visitor<'a> for &mut Reader<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(Text(key)) = map.next_key()? {
            match (self.in_metadata, &*key) {
                (false, "metadata") => {
                    self.in_metadata = true;
                    map.next_value_seed(&mut *self)?;
                    self.done = true;
                }
                (true, "namespace") => self.head.namespace = map.next_value::<Text>()?.0,
                (true, "name") => self.head.name = map.next_value::<Text>()?.0,
                (true, "resourceVersion") => self.head.resource_version = map.next_value::<Text>()?.0,
                _ => drop(map.next_value::<IgnoredAny>()?),
            }
            let Head { namespace, name, resource_version } = &self.head;
            self.done |= [namespace, name, resource_version].iter().all(|part| !part.is_empty());
            if self.done {
                return Err(de::Error::custom(""));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_objects_own_metadata_is_read_in_whatever_order_it_comes() {
        let head = |namespace: &'static str| Head {
            namespace: namespace.into(),
            name: "a<".into(),
            resource_version: "7".into(),
        };
        let decoy = r#""data": {"name": "x", "metadata": {"name": "y"}}, "name": "z""#;
        let own = r#""labels": {"namespace": "x"}, "resourceVersion": "7", "name": "a\u003c""#;
        assert_eq!(Head::of(&format!(r#"{{{decoy}, "metadata": {{{own}, "namespace": "n"}}}}"#)), Ok(head("n")));
        assert_eq!(Head::of(&format!(r#"{{"metadata": {{{own}}}, "namespace": "x"}}"#)), Ok(head("")));
        assert!(Head::of(r#"{"metadata": {"name": "a"#).is_err());
    }
}
