//! One child of the rule that is being drafted from manifests.

use crate::kinds::Kind;
use crate::yaml::Node;

pub(super) struct Child {
    pub id: String,
    pub kind: Kind,
    /// Its name in the manifests.
    pub name: String,
    /// The lines that stand beside `template`.
    pub options: Vec<&'static str>,
    pub template: Node,
}
