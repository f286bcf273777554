//! `later`, `is past`, `cron` and `between`. Each gives none, or false, for none.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::tz::TimeZone;
use minijinja::machinery::ast::{CallArg, Expr};
use minijinja::value::Kwargs;
use minijinja::{Error, State, Value};

use super::clock::Clock;
use super::schedule::{self, Fault, Schedule};
use crate::object::moment;
use crate::template::data::{invalid, is_none};
use crate::template::weigh::charge;
use crate::yaml::{Diagnostic, Place};

/// What reading one schedule and searching it costs.
const SCHEDULE_FUEL: u64 = 2000;
const DURATION_HELP: &str = "write numbers with the units ms, s, m, h, d or w, such as `90m` or `3d`";

fn moment_of(value: &Value, name: &str) -> Result<Timestamp, Error> {
    let parsed = value.as_str().and_then(moment::parse);
    parsed.ok_or_else(|| invalid(format!("{name}: the value is not a moment such as 2027-01-31T08:00:00Z")))
}

fn clock(state: &State) -> Result<Arc<Clock>, Error> {
    Clock::of(state).ok_or_else(|| invalid("the time is not known here"))
}

pub fn later(value: &Value, duration: &Value) -> Result<Value, Error> {
    if is_none(duration) {
        return Ok(Value::UNDEFINED);
    }
    let duration = duration.as_str().and_then(moment::parse_duration);
    let duration = duration.ok_or_else(|| invalid(format!("later: the duration is not valid; {DURATION_HELP}")))?;
    if is_none(value) {
        return Ok(Value::UNDEFINED);
    }
    let later = moment_of(value, "later")?.checked_add(duration);
    Ok(later.map_err(|_| invalid("later: the moment is past the year 9999"))?.to_string().into())
}

pub fn is_past(state: &State, value: &Value) -> Result<bool, Error> {
    Ok(!is_none(value) && clock(state)?.has_reached(moment_of(value, "past")?))
}

pub fn cron(state: &State, schedule: &Value, zone: Option<&Value>, kwargs: Kwargs) -> Result<Value, Error> {
    ask(state, "cron", [schedule], zone, kwargs, |[schedule], now, zone| {
        Ok((schedule.last(now, zone)?.to_string().into(), schedule.next(now, zone)))
    })
}

pub fn between(
    state: &State,
    start: &Value,
    stop: &Value,
    zone: Option<&Value>,
    kwargs: Kwargs,
) -> Result<Value, Error> {
    ask(state, "between", [start, stop], zone, kwargs, |[start, stop], now, zone| {
        start.is_open(stop, now, zone).map(|(is_open, until)| (is_open.into(), until))
    })
}

/// `question` gives the answer, and the moment at which that changes.
fn ask<const N: usize>(
    state: &State,
    name: &str,
    schedules: [&Value; N],
    zone: Option<&Value>,
    kwargs: Kwargs,
    question: impl Fn(&[Schedule; N], Timestamp, &TimeZone) -> Result<(Value, Option<Timestamp>), Fault>,
) -> Result<Value, Error> {
    let named: Option<Value> = kwargs.get("zone")?;
    kwargs.assert_all_used()?;
    if schedules.iter().any(|it| is_none(it)) {
        return Ok(Value::UNDEFINED);
    }
    charge(state, SCHEDULE_FUEL * N as u64)?;
    let clock = clock(state)?;
    let answer = || {
        let zone = match zone.or(named.as_ref()).filter(|zone| !is_none(zone)) {
            Some(zone) => schedule::zone(zone.as_str().ok_or(Fault::Zone)?)?,
            None => TimeZone::UTC,
        };
        let parsed = schedules.iter().map(|it| Schedule::parse(it.as_str().ok_or(Fault::Schedule)?));
        let parsed = parsed.collect::<Result<Vec<_>, _>>()?.try_into().map_err(|_| Fault::Schedule)?;
        question(&parsed, clock.now(), &zone)
    };
    let (value, until) = answer().map_err(|fault| {
        // That search went through the centuries.
        drop(charge(state, if fault == Fault::Never { SCHEDULE_FUEL * 100 } else { 0 }));
        invalid(format!("{name}: {fault}"))
    })?;
    until.into_iter().for_each(|until| clock.changes_at(until));
    Ok(value)
}

/// What is wrong with the arguments of one of these, as far as they are written out.
pub fn check_literals(name: &str, arguments: &[CallArg], place: &Place) -> Option<Diagnostic> {
    let schedules = match name {
        "later" => 0,
        "cron" => 1,
        _ => 2,
    };
    let is_named_zone = |argument: &CallArg| matches!(argument, CallArg::Kwarg("zone", _));
    let positional = arguments.iter().filter(|it| matches!(it, CallArg::Pos(_))).count();
    let is_open = arguments.iter().any(|it| matches!(it, CallArg::PosSplat(_) | CallArg::KwargSplat(_)));
    let named = arguments.iter().filter(|it| is_named_zone(it) && schedules > 0).count();
    if !is_open
        && (positional < schedules.max(1) || positional + named != arguments.len() || arguments.len() > schedules + 1)
    {
        let usage = ["moment | later(duration)", "cron(schedule, zone='UTC')", "between(start, stop, zone='UTC')"];
        let error = Diagnostic::error(&place.find(name), format!("these are not the arguments of `{name}`"));
        return Some(error.help(format!("write `{}`", usage[schedules])));
    }
    arguments.iter().enumerate().find_map(|(index, argument)| {
        let (CallArg::Pos(Expr::Const(constant)) | CallArg::Kwarg(_, Expr::Const(constant))) = argument else {
            return None;
        };
        let text = Some(&constant.value).filter(|value| !is_none(value))?.to_string();
        let (message, help) = if schedules == 0 {
            moment::parse_duration(&text).is_none().then(|| (format!("`{text}` is not a duration"), DURATION_HELP))?
        } else if index < schedules {
            let last = Schedule::parse(&text).and_then(|it| it.last(Timestamp::UNIX_EPOCH, &TimeZone::UTC));
            (last.err()?.to_string(), "write it as for a CronJob, such as `0 8 * * 1-5`")
        } else {
            (schedule::zone(&text).err()?.to_string(), "write it as for a CronJob's `timeZone`")
        };
        Some(Diagnostic::error(&place.find(&text), message).help(help))
    })
}
