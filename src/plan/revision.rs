//! The revisions of a chart's release, as the record keeps them.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Revision {
    /// Of the child.
    pub id: String,
    /// Of the release, as `NAMESPACE/NAME` if it is not in the parent's namespace.
    pub name: String,
    pub number: u32,
    /// Of the chart and the values.
    pub digest: String,
    /// What the chart's `now` gives.
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub install: bool,
    #[serde(default, skip_serializing_if = "Stage::is_done")]
    pub stage: Stage,
    /// Hashes of the hooks that have run, until the revision is done; and then of the delete hooks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub done: Vec<String>,
    /// The hook that has been started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running: Option<String>,
    /// That it has failed and was deleted by its policy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// That objects which were made without this record are yet to be taken over, and Helm's record of them retired.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopting: bool,
    /// That it is an upgrade which began before the install's last hooks had run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub owing: bool,
}

/// How far a revision has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stage {
    HooksBefore,
    Objects,
    HooksAfter,
    #[default]
    Done,
}

impl Stage {
    fn is_done(&self) -> bool {
        *self == Stage::Done
    }
}

/// What is known of a release before it is rendered.
#[derive(Debug, Clone, Copy)]
pub(super) enum Past<'a> {
    None,
    Recorded(&'a Revision),
    /// Its objects exist and no record tells of them, as after a restore.
    Unknown,
    /// Helm has it at this revision, with the same chart version and values or not.
    OfHelm {
        number: u32,
        is_same: bool,
    },
}

impl Revision {
    /// Given what the first install would be, the revision that is wanted.
    pub(super) fn after(self, past: Past) -> Revision {
        let upgrade = |number: u32| Revision { number: number.saturating_add(1), install: false, ..self.clone() };
        match past {
            Past::None => self,
            Past::Recorded(last) if last.digest == self.digest => last.clone(),
            // An install whose objects are not all there is tried again, without the hooks that did.
            Past::Recorded(last) if last.install && matches!(last.stage, Stage::HooksBefore | Stage::Objects) => {
                Revision { done: last.done.clone(), adopting: last.adopting, ..self }
            }
            Past::Recorded(last) if last.stage != Stage::Done && (last.install || last.owing) => {
                Revision { done: last.done.clone(), adopting: last.adopting, owing: true, ..upgrade(last.number) }
            }
            Past::Recorded(last) => Revision { adopting: last.adopting, ..upgrade(last.number) },
            Past::Unknown => Revision { install: false, stage: Stage::Done, adopting: true, ..self },
            // As Helm rendered it, so that nothing changes.
            Past::OfHelm { number, is_same: true } => {
                Revision { number, install: number == 1, stage: Stage::Done, adopting: true, ..self }
            }
            Past::OfHelm { number, is_same: false } => Revision { adopting: true, ..upgrade(number) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_of_the_chart_or_the_values_runs_hooks_and_only_a_new_release_is_an_install() {
        let first = |digest: &str| Revision {
            id: "a".into(),
            name: "a".into(),
            number: 1,
            digest: digest.into(),
            at: Timestamp::UNIX_EPOCH,
            install: true,
            stage: Stage::HooksBefore,
            done: Vec::new(),
            running: None,
            failed: false,
            adopting: false,
            owing: false,
        };
        let stuck = Revision { done: vec!["x".into()], failed: true, ..first("old") };
        let late = Revision { stage: Stage::HooksAfter, ..stuck.clone() };
        let [same, other] = ["new", "old"].map(|digest| Revision { stage: Stage::Done, ..first(digest) });
        for (past, wanted) in [
            (Past::None, "1 install HooksBefore"),
            (Past::Recorded(&same), "1 install Done"),
            (Past::Recorded(&other), "2 upgrade HooksBefore"),
            (Past::Recorded(&stuck), "1 install HooksBefore x"),
            (Past::Recorded(&late), "2 upgrade HooksBefore x"),
            (Past::Unknown, "1 upgrade Done"),
            (Past::OfHelm { number: 1, is_same: true }, "1 install Done"),
            (Past::OfHelm { number: 4, is_same: true }, "4 upgrade Done"),
            (Past::OfHelm { number: 1, is_same: false }, "2 upgrade HooksBefore"),
        ] {
            let Revision { number, install, stage, done, failed, .. } = first("new").after(past);
            let told = format!("{number} {} {stage:?} {}", if install { "install" } else { "upgrade" }, done.concat());
            assert_eq!((told.trim(), failed), (wanted, false), "{past:?}");
        }
    }
}
