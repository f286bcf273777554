//! Moments and durations. The present is the one that the render was given.

use k8s_openapi::jiff::Timestamp;

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::time::duration::{self, HOUR, MINUTE, SECOND};
use crate::gotemplate::time::{self, Time, Zone};
use crate::gotemplate::value::{IntType, Value};

const HTML_DATE: &str = "2006-01-02";
const STEPS_TO_LOAD_ZONE: usize = 1000;

pub const FUNCTIONS: &[Function] = &[
    function("now", "", |cx, _| Ok(Value::Time(cx.now().into()))),
    function("date", "sa", |cx, a| write(cx, &a[0].lossy(), &a[1], None)),
    function("dateInZone date_in_zone", "sas", |cx, a| write(cx, &a[0].lossy(), &a[1], Some(&a[2]))),
    function("htmlDate", "a", |cx, a| write(cx, HTML_DATE, &a[0], None)),
    function("htmlDateInZone", "as", |cx, a| write(cx, HTML_DATE, &a[0], Some(&a[1]))),
    function("dateModify date_modify", "st", |cx, a| Ok(moved(cx, a)?.unwrap_or_else(|| a[1].clone()))),
    function("mustDateModify must_date_modify", "st", |cx, a| {
        moved(cx, a)?.ok_or_else(|| Fault::new("invalid duration"))
    }),
    function("toDate", "ss", |cx, a| Ok(Value::Time(read(cx, a)?.unwrap_or_else(Time::zero).into()))),
    function("mustToDate", "ss", |cx, a| {
        Ok(Value::Time(read(cx, a)?.ok_or_else(|| Fault::new("the text does not fit the layout"))?.into()))
    }),
    function("unixEpoch", "t", |cx, a| cx.text(a[0].time().at.as_second().to_string())),
    function("ago", "a", |cx, a| {
        let since = cx.now().since(&moment(cx, &a[0])?);
        cx.text(duration::format(duration::round(since, SECOND)))
    }),
    function("duration", "a", |cx, a| {
        cx.budget.scan(a[0].bytes().len())?;
        let seconds = if let Value::Int(seconds, IntType::Int64) = a[0] { Ok(seconds) } else { a[0].lossy().parse() };
        cx.text(duration::format(seconds.unwrap_or(0).wrapping_mul(SECOND)))
    }),
    function("durationRound", "a", |cx, a| {
        cx.budget.work(a[0].bytes().len())?;
        let size = match &a[0] {
            Value::Int(nanoseconds, IntType::Int64) => *nanoseconds,
            Value::Time(time) => cx.now().since(time),
            other => duration::parse(&other.lossy()).unwrap_or(0),
        };
        let days = [("y", 365), ("mo", 30), ("d", 1)].map(|(name, days)| (name, days * 24 * HOUR));
        let mut units = days.into_iter().chain([("h", HOUR), ("m", MINUTE), ("s", SECOND)]);
        let (name, unit) = units.find(|(_, unit)| size.saturating_abs() > *unit).unwrap_or(("s", i64::MAX));
        cx.text(format!("{}{name}", size.saturating_abs() / unit))
    }),
];

/// A time, or seconds since 1970. Anything else, a float64 too, stands for now.
fn moment(context: &mut Context, value: &Value) -> Result<Time> {
    match value {
        Value::Time(_) => Ok(value.time()),
        Value::Int(seconds, IntType::Int | IntType::Int64) => {
            Timestamp::from_second(*seconds).map(Time::utc).map_err(|_| Fault::new("the time is out of range"))
        }
        _ => Ok(context.now()),
    }
}

fn write(context: &mut Context, layout: &str, value: &Value, zone: Option<&Value>) -> Result<Value> {
    context.budget.work(4 * layout.len() + zone.map_or(0, |_| STEPS_TO_LOAD_ZONE))?;
    let zone = zone.map_or(Zone::Utc, |name| Zone::named(&name.lossy()));
    let time = Time { zone, ..moment(context, value)? };
    context.text(time::format(&time, layout))
}

fn read(context: &mut Context, arguments: &[Value]) -> Result<Option<Time>> {
    context.budget.work(4 * arguments[0].bytes().len())?;
    Ok(time::parse(&arguments[0].lossy(), &arguments[1].lossy()))
}

fn moved(context: &mut Context, arguments: &[Value]) -> Result<Option<Value>> {
    context.budget.work(arguments[0].bytes().len())?;
    let moved = duration::parse(&arguments[0].lossy()).and_then(|step| arguments[1].time().plus(step));
    Ok(moved.map(|time| Value::Time(time.into())))
}
