//! The text of `bylaw status`.

use clap::builder::styling::Style;

use super::paint::{BAD, CAUTION, FAINT, GOOD, STRONG, count, paint, some_of};
use crate::inspect::status::{Child, Overview, Parent, Rollout, State, Timed};
use crate::rule::PATCH_PREFIX;

const BAR_WIDTH: usize = 20;

fn look(state: State) -> (Style, &'static str) {
    match state {
        State::Ready => (GOOD, "✔"),
        State::Unknown => (FAINT, "•"),
        State::Waiting => (CAUTION, "○"),
        State::Progressing => (CAUTION, "◐"),
        State::Stalled => (BAD, "✘"),
    }
}

fn mark(state: State) -> String {
    let (style, sign) = look(state);
    paint(style, sign)
}

pub fn survey(survey: &Overview) -> String {
    let mut blocks: Vec<String> = survey.parents.iter().map(|parent| tree(parent, None)).collect();
    blocks.extend(survey.rollouts.iter().map(rollout));
    if survey.parents.len() > 1 {
        let states = [
            (State::Ready, "ready"),
            (State::Unknown, "unknown"),
            (State::Progressing, "progressing"),
            (State::Stalled, "stalled"),
        ];
        let tallies = states.into_iter().filter_map(|(state, word)| {
            let number = survey.parents.iter().filter(|parent| parent.state == state).count();
            (number > 0).then(|| paint(look(state).0, format!("{number} {word}")))
        });
        blocks.push(format!("{}: {}\n", count(survey.parents.len(), "parent"), tallies.collect::<Vec<_>>().join(", ")));
    }
    blocks.join("\n")
}

/// The children that were ready `before` and still are, are left out.
pub fn tree(parent: &Timed, before: Option<&Timed>) -> String {
    let (style, _) = look(parent.state);
    let wake = parent.wakes_at.map(|moment| format!("  {}", paint(FAINT, format!("wakes at {moment}"))));
    let (title_text, reason) = (paint(STRONG, parent.title()), paint(style, &parent.reason));
    let mut text = format!("{} {title_text}  {reason}{}\n", mark(parent.state), wake.unwrap_or_default());
    let is_news = |child: &&Child| child.state != State::Ready || before.is_none_or(|it| !it.children.contains(child));
    let children: Vec<(&Child, String)> =
        parent.children.iter().filter(is_news).map(|it| (it, title(it, parent))).collect();
    let stem = paint(FAINT, if children.is_empty() { " " } else { "│" });
    text.extend(parent.problems.iter().map(|problem| format!("  {stem} {}\n", one_line(problem))));
    let width = children.iter().map(|(_, title)| title.chars().count()).max().unwrap_or_default();
    for (index, (child, title)) in children.iter().enumerate() {
        let branch = paint(FAINT, if index + 1 == children.len() { "└─" } else { "├─" });
        let line = match child.message.as_str() {
            "" => title.clone(),
            message => format!("{title:width$}  {}", paint(look(child.state).0, one_line(message))),
        };
        text += &format!("  {branch} {} {line}\n", mark(child.state));
    }
    text
}

/// Anyone who can write a status can put escape sequences in it.
fn one_line(message: &str) -> String {
    message.replace(char::is_control, " ")
}

fn title(child: &Child, parent: &Parent) -> String {
    let is_patch = child.id.starts_with(PATCH_PREFIX);
    let object = match &child.object {
        Some(it) if it.namespace.is_empty() || it.namespace == parent.namespace => format!("{} {}", it.kind, it.name),
        Some(it) => format!("{} {}/{}", it.kind, it.namespace, it.name),
        None if is_patch => return one_line(&child.id),
        None => format!("children.{}", child.id),
    };
    one_line(&if is_patch { format!("{object} ({})", child.id) } else { object })
}

pub fn gone(parent: &Parent) -> String {
    format!("{} {}  {}\n", paint(FAINT, "-"), paint(STRONG, parent.title()), paint(FAINT, "Gone"))
}

pub fn rollout(Rollout { rule, done, moving, waiting, halted_by }: &Rollout) -> String {
    let state = if halted_by.is_empty() { State::Progressing } else { State::Stalled };
    let all = done + moving + waiting;
    let (filled, started) = (done * BAR_WIDTH / all, ((done + moving) * BAR_WIDTH).div_ceil(all));
    let parts = [(GOOD, "█", filled), (look(state).0, "▒", started - filled), (FAINT, "░", BAR_WIDTH - started)];
    let bar = parts.map(|(style, block, width)| paint(style, block.repeat(width))).concat();
    let title = paint(STRONG, format!("Rollout of {rule}"));
    let mut text =
        format!("{} {title}  {bar}  {done} of {all} done, {moving} moving, {waiting} waiting\n", mark(state));
    if !halted_by.is_empty() {
        let halt = paint(BAD, format!("halted by {}", some_of(halted_by)));
        text += &format!("    {halt}; it goes on when that is mended, or the rule is changed or reverted\n");
    }
    text
}

pub fn rollout_ended(rollout: &Rollout) -> String {
    format!(
        "{} {}  {}\n",
        mark(State::Ready),
        paint(STRONG, format!("Rollout of {}", rollout.rule)),
        paint(GOOD, "Ended")
    )
}
