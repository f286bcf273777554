//! Where an installed operator serves parents, which decides its permissions and its arguments.

use semver::Version;

#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Cluster,
    Namespaces(&'a [String]),
    /// Wherever OLM says, for the bundle of this version.
    OperatorGroup(&'a Version),
}

impl Scope<'_> {
    /// CRDs are cluster-scoped, so an operator that is held to namespaces leaves them to whoever installs it.
    pub fn manages_crds(self) -> bool {
        matches!(self, Scope::Cluster)
    }
}
