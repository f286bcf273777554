//! The texts of the rule, its tests and its example parent.

use anyhow::Result;
use serde_json::Value;

use super::child::Child;
use super::settings::Setting;
use crate::author::scaffold::edit::scalar;
use crate::kinds::Kind;
use crate::yaml;

/// The name that `bylaw test` gives a parent that has none.
const TEST_PARENT: &str = "example";
/// A CronJob's name has the lowest limit.
const LONGEST_SAFE_NAME: usize = 52;

pub(super) struct Files<'a> {
    pub kind: &'a Kind,
    /// The example parent's name.
    pub base: &'a str,
    /// Its namespace, if the default will not do.
    pub namespace: Option<&'a str>,
    pub settings: &'a [Setting],
    pub children: &'a [Child],
}

impl Files<'_> {
    pub fn rule(&self, left_out: &[String], permissions: &str) -> Result<String> {
        let Files { kind, settings, children, .. } = *self;
        let mut rule =
            format!("# {}: made from manifests. Move to `crd.spec` what should differ between parents.\n", kind.name);
        rule.extend(left_out.iter().map(|note| format!("# {}.\n", note.replace(char::is_control, " "))));
        rule += &format!("watch:\n  apiVersion: {}\n  kind: {}\n\ncrd:\n", kind.api_version, scalar(&kind.name));
        rule += if settings.is_empty() { "  spec: {} # such as `size: integer | default=1`\n" } else { "  spec:\n" };
        rule.extend(settings.iter().map(|it| format!("    {}: {}\n", it.name, it.schema())));
        rule += permissions;
        rule += "\nchildren: # a child that names no name or namespace gets its parent's";
        for child in children.iter().filter(|child| !child.is_finalizing) {
            rule += &indented(&entry(child)?, "  ");
        }
        if children.iter().any(|child| child.is_finalizing) {
            rule += "\nfinalize:\n  timeout: 10m\n  children:";
        }
        for child in children.iter().filter(|child| child.is_finalizing) {
            rule += &indented(&entry(child)?, "    ");
        }
        Ok(rule)
    }

    pub fn test(&self) -> String {
        let Files { base, settings, children, .. } = *self;
        let namespace = self.namespace.map(|it| format!(", namespace: {}", scalar(it))).unwrap_or_default();
        let metadata = format!("  metadata: {{name: {}{namespace}}}\n", scalar(base));
        let names = |is_finalizing| {
            let named = children.iter().filter(|it| it.is_finalizing == is_finalizing);
            String::from_iter(
                named.map(|it| format!("    {}: {{metadata: {{name: {}}}}}\n", scalar(&it.id), scalar(&it.name))),
            )
        };
        let mut test = String::from("# `bylaw test` runs these cases, with no cluster.\n");
        test += "name: the children have the names of the manifests\n";
        test += &format!("parent:\n{metadata}expect:\n  children:\n{}", names(false));
        if children.iter().any(|it| it.is_finalizing) {
            test +=
                &format!("---\nname: the hooks run when the parent is deleted\ndeleting: true\nparent:\n{metadata}");
            test += &format!("expect:\n  children:\n{}", names(true));
        }
        if !settings.is_empty() {
            let other = |setting: &Setting| match setting.default.as_u64() {
                Some(count) => Value::from(count.saturating_add(1)),
                None => format!("{}:2", setting.name.to_lowercase()).into(),
            };
            let may_outgrow = |it: &Child| it.name.len() + TEST_PARENT.len() > LONGEST_SAFE_NAME + base.len();
            test += "---\nname: the spec reaches the children\nparent:\n";
            test += if self.namespace.is_some() || children.iter().any(may_outgrow) { &metadata } else { "" };
            test += "  spec:\n";
            test.extend(settings.iter().map(|it| format!("    {}: {}\n", it.name, other(it))));
            test += "expect:\n  paths:\n";
            test.extend(settings.iter().map(|it| format!("    {}: {}\n", it.path, other(it))));
        }
        test
    }

    pub fn example(&self) -> String {
        let spec: String = self.settings.iter().map(|it| format!("  {}: {}\n", it.name, it.default)).collect();
        let mut example = crate::author::scaffold::example(self.kind, self.base);
        example.extend(self.namespace.map(|it| format!("  namespace: {}\n", scalar(it))));
        example + if spec.is_empty() { "" } else { "spec:\n" } + &spec
    }
}

fn entry(child: &Child) -> Result<String> {
    let options = String::from_iter(child.options.iter().map(|line| format!("  {line}\n")));
    let template = indented(&yaml::write(&child.template)?, "    ");
    Ok(format!("\n{}:\n{options}  template:\n{template}", scalar(&child.id)))
}

fn indented(text: &str, indent: &str) -> String {
    text.split_inclusive('\n').flat_map(|line| [if line == "\n" { "" } else { indent }, line]).collect()
}
