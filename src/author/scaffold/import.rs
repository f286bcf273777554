//! A rule, a test and an example from existing manifests.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value;

use super::child::Child;
use super::edit::{self, scalar, text};
use super::identifier::{camel_case, unique};
use super::names::Names;
use super::settings::{self, Setting};
use super::sort::{self, kind_of, name_of, title};
use super::{Draft, clean};
use crate::kinds::{self, Kind};
use crate::yaml::{self, Diagnostic, Node};

impl Draft {
    /// A rule whose example parent gives these objects again.
    pub fn from_manifests(kind: &Kind, given: &[Node]) -> Result<Draft> {
        let (mut objects, mut notes) = choose(given)?;
        let left_out = notes.clone();
        let home = sort::home(given);
        let names = Names::new(&objects, home, &kind.name.to_lowercase());
        let selected = clean::selected_labels(&objects);
        let mut children: Vec<Child> = Vec::new();
        for object in &mut objects {
            notes.extend(sort::cautions(object));
        }
        for object in &objects {
            let kind = kind_of(object);
            let is_only = objects.iter().filter(|other| kind_of(other).name == kind.name).count() == 1;
            let own = if is_only { "" } else { names.suffix(name_of(object)).unwrap_or(name_of(object)) };
            let id = unique(&camel_case(&format!("{own}-{}", kind.name)), |id| children.iter().any(|it| it.id == id));
            let mut template = object.clone();
            clean::clean(&mut template, &selected);
            names.make_template(&mut template);
            notes.extend(clash(object, &template, &names));
            children.push(Child { id, options: options(object, home), name: name_of(object).into(), kind, template });
        }
        let settings = settings::lift(&mut children);
        let spec: String = settings.iter().map(|it| format!("  {}: {}\n", it.name, it.default)).collect();
        Ok(Draft {
            rule: rule(kind, &left_out, &settings, &children)?,
            test: test(&names.base, &settings, &children),
            example: super::example(kind, &names.base) + &if spec.is_empty() { spec } else { format!("spec:\n{spec}") },
            notes,
        })
    }
}

/// The objects that become children, and a sentence for each reason to leave others out.
fn choose(given: &[Node]) -> Result<(Vec<Node>, Vec<String>)> {
    let (mut objects, mut left_out) = (Vec::<Node>::new(), BTreeMap::<String, Vec<String>>::new());
    let identity = |object: &Node| (title(object), text(object, &["metadata", "namespace"]).to_owned());
    for object in given {
        match sort::reason_to_leave_out(object, given) {
            Some(reason) => left_out.entry(reason).or_default().push(title(object)),
            None if name_of(object).is_empty() => {
                let error = Diagnostic::error(&object.place, "this object has no `metadata.name`");
                return Err(error.help("give it a name, as text: a child must be found again").into());
            }
            None if objects.iter().any(|earlier| identity(earlier) == identity(object)) => {
                let error = Diagnostic::error(&object.place, format!("{} is given twice", title(object)));
                return Err(error.help("remove one of them").into());
            }
            None => objects.push(object.clone()),
        }
    }
    let notes = left_out.into_iter().map(|(reason, titles)| match titles.len() {
        1 => format!("{} is left out: {reason}", titles[0]),
        all => format!("{} and {} like it are left out: {reason}", titles[0], all - 1),
    });
    let notes: Vec<String> = notes.collect();
    match (&objects[..], &notes[..]) {
        ([], []) => bail!("the input has no object"),
        ([], _) => bail!("no object of the input can be a child. {}", notes.join(". ")),
        _ => Ok((objects, notes)),
    }
}

fn options(object: &Node, home: &str) -> Vec<&'static str> {
    let (kind, namespace) = (kind_of(object), text(object, &["metadata", "namespace"]));
    let is_outside = kinds::builtin(&kind).is_some_and(|it| !it.namespaced) || !["", home].contains(&namespace);
    let options = [
        (is_outside, "crossNamespace: true # it is outside its parent's namespace"),
        (kind.is("batch", "Job") || kind.is("", "Pod"), "update: recreate # little of it can change in place"),
        (sort::annotation(object, "helm.sh/resource-policy") == "keep", "delete: retain"),
    ];
    options.into_iter().filter_map(|(applies, line)| applies.then_some(line)).collect()
}

/// How the children of two parents in one namespace would get in each other's way.
fn clash(object: &Node, template: &Node, names: &Names) -> Option<String> {
    let selector = edit::entries(template, &["spec", "selector", "matchLabels"]);
    let is_shared = !selector.is_empty() && selector.iter().all(|it| !text(&it.value, &[]).contains("{{"));
    let title = title(object);
    match names.suffix(name_of(object)) {
        None => Some(format!("{title} keeps its name, so two parents would both want it")),
        Some(_) => is_shared.then(|| {
            format!(
                "{title} would select the pods of every parent in its namespace; add a label with the parent's name"
            )
        }),
    }
}

fn rule(kind: &Kind, left_out: &[String], settings: &[Setting], children: &[Child]) -> Result<String> {
    let mut rule =
        format!("# {}: made from manifests. Move to `crd.spec` what should differ between parents.\n", kind.name);
    rule.extend(left_out.iter().map(|note| format!("# {}.\n", note.replace(char::is_control, " "))));
    rule += &format!("watch:\n  apiVersion: {}\n  kind: {}\n\ncrd:\n", kind.api_version, scalar(&kind.name));
    rule += if settings.is_empty() { "  spec: {} # such as `size: integer | default=1`\n" } else { "  spec:\n" };
    rule.extend(settings.iter().map(|it| format!("    {}: {}\n", it.name, it.schema())));
    rule += "\nchildren: # a child that names no name or namespace gets its parent's";
    for child in children {
        rule += &format!("\n  {}:\n", child.id);
        rule.extend(child.options.iter().map(|line| format!("    {line}\n")));
        rule += "    template:\n";
        let template = yaml::write(&child.template)?;
        rule.extend(template.split_inclusive('\n').flat_map(|line| [if line == "\n" { "" } else { "      " }, line]));
    }
    Ok(rule)
}

fn test(base: &str, settings: &[Setting], children: &[Child]) -> String {
    let mut test = String::from("# `bylaw test` runs these cases, with no cluster.\n");
    test += "name: the children have the names of the manifests\n";
    test += &format!("parent:\n  metadata: {{name: {}}}\nexpect:\n  children:\n", scalar(base));
    test.extend(children.iter().map(|it| format!("    {}: {{metadata: {{name: {}}}}}\n", it.id, scalar(&it.name))));
    if !settings.is_empty() {
        let other = |setting: &Setting| {
            setting
                .default
                .as_u64()
                .map_or(format!("{}:2", setting.name.to_lowercase()).into(), |it| Value::from(it + 1))
        };
        test += "---\nname: the spec reaches the children\nparent:\n  spec:\n";
        test.extend(settings.iter().map(|it| format!("    {}: {}\n", it.name, other(it))));
        test += "expect:\n  paths:\n";
        test.extend(settings.iter().map(|it| format!("    {}: {}\n", it.path, other(it))));
    }
    test
}
