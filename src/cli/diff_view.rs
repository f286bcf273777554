//! The text of `bylaw diff`.

use std::collections::BTreeSet;

use clap::builder::styling::Style;
use serde_json::Value;

use super::paint::{BAD, CAUTION, FAINT, GOOD, STRONG, count, line_diff, paint, some_of};
use crate::inspect::diff::{self, Action, Change, CrdAction, CrdChange, Explained, Field, Forecast, Group, Problem};
use crate::rule::PATCH_PREFIX;

const INDENT: &str = "      ";
/// Distinct changes of one field that are spelt out.
const VALUES_SHOWN: usize = 3;
/// Two values that are longer together get lines of their own.
const INLINE_WIDTH: usize = 80;
const ACTIONS: [(Action, Style, &str, &str); 6] = [
    (Action::Create, GOOD, "+", "create"),
    (Action::Adopt, CAUTION, "~", "adopt"),
    (Action::Update, CAUTION, "~", "update"),
    (Action::Recreate, BAD, "±", "recreate"),
    (Action::Prune, BAD, "-", "prune"),
    (Action::Expire, BAD, "-", "expire"),
];

pub fn forecasts(explained: &[Explained]) -> String {
    let has_news = |it: &&Explained| it.forecast.has_differences() || !it.retirements.is_empty();
    let mut blocks: Vec<String> = explained.iter().filter(has_news).map(forecast).collect();
    blocks.push(summary(&Vec::from_iter(explained.iter().map(|it| &it.forecast))));
    blocks.join("\n")
}

fn summary(forecasts: &[&Forecast]) -> String {
    let parents = count(forecasts.iter().map(|forecast| forecast.parents).sum(), "parent");
    if !forecasts.iter().any(|it| it.has_differences()) {
        return format!("{} No differences in {parents} of {}.\n", paint(GOOD, "✔"), count(forecasts.len(), "rule"));
    }
    let changes = || forecasts.iter().flat_map(|forecast| &forecast.changes);
    let crds = || forecasts.iter().filter_map(|forecast| Some(forecast.crd.as_ref()?.action));
    let mut tallies = Vec::new();
    for (action, style, _, word) in ACTIONS {
        let on_crds = crds().filter(|it| {
            matches!((it, action), (CrdAction::Create, Action::Create) | (CrdAction::Update, Action::Update))
        });
        let number = changes().filter(|change| change.action == action).count() + on_crds.count();
        tallies.extend((number > 0).then(|| paint(style, format!("{number} to {word}"))));
    }
    let problems = forecasts.iter().map(|forecast| forecast.problems.len()).sum::<usize>();
    let problems = problems + crds().filter(|action| *action == CrdAction::Refuse).count();
    tallies.extend((problems > 0).then(|| paint(BAD, count(problems, "problem"))));
    let restarted: BTreeSet<_> =
        changes().filter(|it| it.restarts_pods).map(|it| (&it.kind, &it.namespace, &it.name)).collect();
    let restarts = match restarted.len() {
        0 => String::new(),
        number => format!(" The pods of {} would restart.", count(number, "workload")),
    };
    format!("{}.{restarts} Nothing was written.\n", tallies.join(", "))
}

fn forecast(explained: &Explained) -> String {
    let forecast = &explained.forecast;
    let pace = forecast.batch.filter(|_| !forecast.changes.is_empty()).map(|batch| format!(", {batch} at a time"));
    let about = format!("{}{}", count(forecast.parents, "parent"), pace.unwrap_or_default());
    let mut text = format!("{}  {}\n", paint(STRONG, format!("Rule {}", forecast.rule)), paint(FAINT, about));
    text.extend(forecast.crd.iter().map(crd));
    text.extend(diff::groups(&forecast.changes).iter().map(group));
    text.extend(explained.problem_groups().iter().map(|alike| problems(alike)));
    text.extend(explained.retirements.iter().map(retirement));
    text
}

fn retirement(retirement: &diff::Retirement) -> String {
    use diff::Retirement::*;
    let these =
        |parents: &[String]| format!("{} ({})", count(parents.len(), "parent"), some_of(&Vec::from_iter(parents)));
    let line = match retirement {
        VersionStored { name, is_listed: true } => {
            format!("{name} must stay: it is in the CRD's status.storedVersions")
        }
        VersionStored { name, is_listed: false } => format!(
            "{name} must stay: it is in the CRD's status.storedVersions; list it in `crd.versions`, or kubectl cannot apply the CRD"
        ),
        VersionManaged(name, parents) => {
            format!("{name} must stay in the CRD: it is in the managedFields of {}", these(parents))
        }
        VersionFree(name) => {
            format!("{name} can leave `crd.versions` once no client uses it: no parent needs it")
        }
        VersionUnlisted(name) => {
            format!("{name} stays until `crd.versions` has deprecated it, though no parent is stored in it")
        }
        NameUsed(name, parents) => format!("{name} must stay: it is set in {}", these(parents)),
        NameFree(name) => format!("{name} can leave `formerly` once no client writes it: no parent sets it"),
    };
    format!("  {} {line}\n", paint(FAINT, "•"))
}

fn crd(change: &CrdChange) -> String {
    let (style, what) = match change.action {
        CrdAction::Create => (GOOD, "+ create"),
        CrdAction::Update => (CAUTION, "~ update"),
        CrdAction::Refuse => (BAD, "✘ refuse"),
        CrdAction::LeaveAlone => (FAINT, "• leave alone"),
    };
    let why = if change.action == CrdAction::LeaveAlone { ", which something else installed" } else { "" };
    let mut text = format!("  {} CRD {}{why}\n", paint(style, what), change.name);
    text.extend(change.fields.iter().map(|field| values(&format!("{}:", field.path), field, INDENT)));
    let mut say = |style, label: &str, line: &str| text += &format!("{INDENT}{} {line}\n", paint(style, label));
    change.breaking.iter().for_each(|breaking| say(BAD, "breaking:", breaking));
    match &change.broken_objects[..] {
        [] if change.breaking.is_empty() => {}
        [] => say(GOOD, "stored:", "every parent that was read is still valid"),
        broken @ [(_, fault), ..] => {
            let names: Vec<&String> = broken.iter().map(|(name, _)| name).collect();
            say(
                BAD,
                "stored:",
                &format!("{} would be invalid: {} ({fault})", count(names.len(), "parent"), some_of(&names)),
            );
        }
    }
    match (change.action, &change.rejection) {
        (_, Some(rejection)) => say(BAD, "rejected:", rejection),
        (CrdAction::Refuse, _) => {
            say(CAUTION, "help:", "the rule takes no effect unless it says `crd.allowBreaking: true`")
        }
        _ => {}
    }
    text
}

fn group(group: &Group) -> String {
    let (first, parents) = (group.changes[0], group.parents());
    let (_, style, sign, word) = ACTIONS[first.action as usize];
    let what = match (&first.id, &group.changes[..]) {
        (None, [only]) => format!("{} {}", only.kind, only.parent),
        (None, _) => first.kind.clone(),
        (Some(id), [only]) => {
            format!("{} {} {}", only.kind, only.name, paint(FAINT, format!("({} of {})", label(id), only.parent)))
        }
        (Some(id), _) => format!("{} {}", first.kind, paint(FAINT, format!("({})", label(id)))),
    };
    let restarts = if first.restarts_pods { format!("  {}", paint(BAD, "restarts pods")) } else { String::new() };
    let mut text = format!("  {} {what}{restarts}\n", paint(style, format!("{sign} {word}")));
    match group.changes.len() {
        1 => {}
        all if all > parents.len() => text += &format!("{INDENT}{all} objects of {}\n", who(&parents)),
        _ => text += &format!("{INDENT}{}\n", who(&parents)),
    }
    for (index, field) in first.fields.iter().enumerate() {
        text += &field_of(&field.path, &group.values(index));
    }
    if first.fields.is_empty() && first.action == Action::Update {
        text += &format!("{INDENT}{}\n", paint(FAINT, "it is applied again, and no value changes"));
    }
    text
}

fn field_of(path: &str, distinct: &[(&Field, Vec<&Change>)]) -> String {
    if let [(field, _)] = distinct {
        return values(&format!("{path}:"), field, INDENT);
    }
    let (mut text, indent) = (format!("{INDENT}{path}:\n"), format!("{INDENT}  "));
    for (field, changes) in distinct.iter().take(VALUES_SHOWN) {
        let who = if let [only] = &changes[..] { only.parent.clone() } else { count(changes.len(), "object") };
        text += &values(&paint(FAINT, format!("{who}:")), field, &indent);
    }
    if let Some(rest) = distinct.len().checked_sub(VALUES_SHOWN).filter(|rest| *rest > 0) {
        text += &format!("{indent}{}\n", paint(FAINT, format!("and {rest} more; -o json lists all")));
    }
    text
}

/// A field's old and new value: on one line if both fit there.
fn values(label: &str, Field { before, after, .. }: &Field, indent: &str) -> String {
    let inline = |value: &Value| match value {
        Value::Null => Some("(none)".to_owned()),
        Value::String(text) if text.contains('\n') => None,
        Value::String(text) if is_plain(text) => Some(text.clone()),
        _ => Some(value.to_string()),
    };
    if let Some((before, after)) = inline(before).zip(inline(after)).filter(|(a, b)| a.len() + b.len() <= INLINE_WIDTH)
    {
        return format!("{indent}{label} {} -> {}\n", paint(BAD, before), paint(GOOD, after));
    }
    let lines = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) if !text.contains('\x1b') => text.clone(),
        _ => crate::yaml::write(value).unwrap_or_default(),
    };
    format!("{indent}{label}\n{}", line_diff(&lines(before), &lines(after), &format!("{indent}  ")))
}

/// Whether text can stand without quotes, and not be taken for something else.
fn is_plain(text: &str) -> bool {
    let has_gap = text.contains(|c: char| c.is_whitespace() || c.is_control());
    !text.is_empty() && !has_gap && serde_json::from_str::<Value>(text).is_err()
}

fn problems(alike: &[&Problem]) -> String {
    let mut parents: Vec<&String> = alike.iter().map(|problem| &problem.parent).collect();
    parents.dedup();
    let Problem { reason, message, .. } = alike[0];
    format!("  {} {message}\n{INDENT}{}\n", paint(BAD, format!("✘ {reason}")), who(&parents))
}

fn who(parents: &[impl AsRef<str>]) -> String {
    format!("{}: {}", count(parents.len(), "parent"), paint(FAINT, some_of(parents)))
}

fn label(id: &str) -> String {
    if id.starts_with(PATCH_PREFIX) { id.into() } else { format!("children.{id}") }
}
