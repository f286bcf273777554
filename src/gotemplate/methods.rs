//! The methods of times, durations, versions, `.Files`, `.Values` and `.Capabilities.APIVersions`.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::context::Context;
use super::fault::{Fault, Result};
use super::format::to_text;
use super::functions::{Argument, check, to_yaml};
use super::glob::Glob;
use super::semver::Version;
use super::text::{Str, split};
use super::time::duration::{self, HOUR, MINUTE, SECOND};
use super::time::{self, Time, Zone};
use super::value::{IntType, ListType, Map, MapType, Value};

const STEPS_TO_COMPILE_GLOB: usize = 2000;

/// Nothing if the value has no such method.
pub(super) fn call(context: &mut Context, receiver: &Value, name: &[u8], arguments: &[Value]) -> Result<Option<Value>> {
    let Some(signature) = signature(receiver, name) else { return Ok(None) };
    check(context, signature, arguments)?;
    Ok(Some(match receiver {
        _ if name == b"String" => Value::Str(to_text(receiver, &mut context.budget)?),
        Value::Map(map) if map.of == MapType::Files => of_files(context, map, name, arguments)?,
        Value::Map(map) => of_values(context, map, name, arguments)?,
        Value::Time(time) => of_time(context, time, name, arguments)?,
        Value::Version(version) => of_version(context, version, name, arguments)?,
        Value::Int(size, _) => of_duration(*size, name, arguments),
        _ => Value::Bool(context.api_versions.contains(&*arguments[0].lossy())),
    }))
}

fn signature(receiver: &Value, name: &[u8]) -> Option<&'static str> {
    Some(match receiver {
        Value::Map(map) => match (map.of, name) {
            (MapType::Files, b"Get" | b"GetBytes" | b"Glob" | b"Lines")
            | (MapType::Values, b"Table" | b"PathValue") => "s",
            (MapType::Files, b"AsConfig" | b"AsSecrets") | (MapType::Values, b"AsMap" | b"YAML") => "",
            _ => return None,
        },
        Value::List(list) if list.of == ListType::ApiVersions && name == b"Has" => "s",
        Value::Time(_) => match name {
            b"Format" => "s",
            b"Add" | b"Round" | b"Truncate" => "i",
            b"AddDate" => "iii",
            b"Sub" | b"Before" | b"After" | b"Equal" | b"Compare" => "t",
            b"Year" | b"Month" | b"Day" | b"Hour" | b"Minute" | b"Second" | b"Nanosecond" | b"Weekday" | b"YearDay" => {
                ""
            }
            b"Unix" | b"UnixMilli" | b"UnixMicro" | b"UnixNano" | b"UTC" | b"Local" | b"IsZero" | b"String" => "",
            _ => return None,
        },
        Value::Version(_) => match name {
            b"Compare" | b"Equal" | b"LessThan" | b"LessThanEqual" | b"GreaterThan" | b"GreaterThanEqual" => "v",
            b"SetPrerelease" | b"SetMetadata" => "s",
            b"Major" | b"Minor" | b"Patch" | b"Prerelease" | b"Metadata" | b"Original" | b"String" => "",
            b"IncMajor" | b"IncMinor" | b"IncPatch" => "",
            _ => return None,
        },
        Value::Int(_, IntType::Duration) => match name {
            b"Round" | b"Truncate" => "i",
            b"Hours" | b"Minutes" | b"Seconds" | b"Milliseconds" | b"Microseconds" | b"Nanoseconds" => "",
            b"Abs" | b"String" => "",
            _ => return None,
        },
        Value::Int(_, IntType::Month | IntType::Weekday) if name == b"String" => "",
        _ => return None,
    })
}

fn contents(file: &Value) -> Str {
    if let Value::Bytes(bytes) = file { bytes.clone().into() } else { Str::default() }
}

fn of_files(context: &mut Context, files: &Map, name: &[u8], arguments: &[Value]) -> Result<Value> {
    let file = || files.get_or_zero(arguments[0].bytes());
    match name {
        b"Get" => Ok(Value::Str(contents(&file()))),
        b"GetBytes" => Ok(file()),
        b"Lines" => {
            let text = contents(&file());
            let lines =
                split(text.strip_suffix(b"\n").unwrap_or(&text), b"\n", if text.is_empty() { 0 } else { usize::MAX });
            Ok(Value::list(ListType::Strings, context.texts(lines)?))
        }
        b"Glob" => {
            let (all, pattern) = (files.peek(), arguments[0].lossy());
            context.budget.work(STEPS_TO_COMPILE_GLOB + (100 + all.len()) * pattern.len())?;
            // Helm takes a pattern that it cannot read for `**`.
            let glob = Glob::extended(&pattern);
            let found = all.iter().filter(|(path, _)| glob.as_ref().is_none_or(|glob| glob.matches(path)));
            context.map(MapType::Files, found.cloned().collect())
        }
        _ => {
            let mut entries = Vec::new();
            for (path, file) in files.peek().iter() {
                let text = contents(file);
                let value = if name == b"AsSecrets" { context.text(STANDARD.encode(text))? } else { Value::Str(text) };
                entries.push((Str::new(path.rsplit(|byte| *byte == b'/').next().unwrap_or_default()), value));
            }
            context.map(MapType::Strings, entries).and_then(|map| to_yaml(context, &map))
        }
    }
}

fn of_values(context: &mut Context, values: &Map, name: &[u8], arguments: &[Value]) -> Result<Value> {
    let whole = Value::Map(values.typed(MapType::Any));
    match name {
        b"AsMap" => return Ok(whole),
        b"YAML" => return to_yaml(context, &whole).and_then(|text| context.text([text.bytes(), b"\n"].concat())),
        _ => context.budget.work(arguments[0].bytes().len())?,
    }
    let found = arguments[0].bytes().split(|byte| *byte == b'.').try_fold(whole, |outer, key| outer.as_map()?.get(key));
    match (found, name == b"Table") {
        (Some(Value::Map(table)), true) => Ok(Value::Map(table.typed(MapType::Values))),
        (Some(value), false) if value.as_map().is_none() => Ok(value),
        (_, true) => Err(Fault::new("there is no table at this path")),
        (_, false) => Err(Fault::new("there is no value at this path")),
    }
}

fn of_time(context: &mut Context, time: &Time, name: &[u8], arguments: &[Value]) -> Result<Value> {
    context.budget.work(10)?;
    let (civil, first) = (time.civil(), arguments.first().unwrap_or(&Value::Nil));
    let moment =
        |time: Option<Time>| Ok(Value::Time(time.ok_or_else(|| Fault::new("the time is out of range"))?.into()));
    let since_1970 = |unit: i128| Value::int64(time.at.as_nanosecond().div_euclid(unit) as i64);
    Ok(match name {
        b"Format" => {
            context.budget.work(4 * first.bytes().len())?;
            context.text(time::format(time, &first.lossy()))?
        }
        b"Add" => moment(time.plus(first.whole()))?,
        b"AddDate" => moment(time.plus_date(first.whole(), arguments[1].whole(), arguments[2].whole()))?,
        b"Round" | b"Truncate" => {
            let past = time.remainder(first.whole().max(1));
            moment(time.plus(if name == b"Round" { duration::round(past, first.whole()) - past } else { -past }))?
        }
        b"UTC" | b"Local" => moment(Some(Time { at: time.at, zone: Zone::Utc }))?,
        b"Sub" => Value::Int(time.since(&first.time()), IntType::Duration),
        b"Before" => Value::Bool(time.at < first.time().at),
        b"After" => Value::Bool(time.at > first.time().at),
        b"Equal" => Value::Bool(time.at == first.time().at),
        b"Compare" => Value::int(time.since(&first.time()).signum()),
        b"IsZero" => Value::Bool(time.at == Time::zero().at),
        b"Year" => Value::int(civil.year().into()),
        b"Month" => Value::Int(civil.month().into(), IntType::Month),
        b"Day" => Value::int(civil.day().into()),
        b"YearDay" => Value::int(civil.day_of_year().into()),
        b"Weekday" => Value::Int(civil.weekday().to_sunday_zero_offset().into(), IntType::Weekday),
        b"Hour" => Value::int(civil.hour().into()),
        b"Minute" => Value::int(civil.minute().into()),
        b"Second" => Value::int(civil.second().into()),
        b"Nanosecond" => Value::int(civil.subsec_nanosecond().into()),
        b"Unix" => since_1970(SECOND.into()),
        b"UnixMilli" => since_1970(1_000_000),
        b"UnixMicro" => since_1970(1000),
        _ => since_1970(1),
    })
}

fn of_duration(size: i64, name: &[u8], arguments: &[Value]) -> Value {
    let step = arguments.first().map_or(1, Argument::whole).max(1);
    match name {
        b"Hours" => Value::Float(size as f64 / HOUR as f64),
        b"Minutes" => Value::Float(size as f64 / MINUTE as f64),
        b"Seconds" => Value::Float(size as f64 / SECOND as f64),
        b"Milliseconds" => Value::int64(size / 1_000_000),
        b"Microseconds" => Value::int64(size / 1000),
        b"Nanoseconds" => Value::int64(size),
        b"Round" => Value::Int(duration::round(size, step), IntType::Duration),
        b"Truncate" => Value::Int(size - size % step, IntType::Duration),
        _ => Value::Int(size.saturating_abs(), IntType::Duration),
    }
}

fn of_version(context: &mut Context, version: &Version, name: &[u8], arguments: &[Value]) -> Result<Value> {
    let length = version.original.len() + arguments.first().map_or(0, |text| text.bytes().len());
    context.budget.work(length / 4)?;
    context.budget.allocate(size_of::<Version>() + 2 * length)?;
    let Version { numbers: numbers @ [major, minor, patch], prerelease, metadata, original } = version;
    let release = |numbers| Value::Version(version.with(numbers, "", "").into());
    let checked = |changed: Version| {
        Ok(Value::Version(
            Version::parse(&changed.original).ok_or_else(|| Fault::new("Invalid Semantic Version"))?.into(),
        ))
    };
    let order =
        if let [Value::Version(other)] = arguments { version.compare(other) } else { std::cmp::Ordering::Equal };
    Ok(match name {
        b"Major" => Value::Int(*major as i64, IntType::Uint64),
        b"Minor" => Value::Int(*minor as i64, IntType::Uint64),
        b"Patch" => Value::Int(*patch as i64, IntType::Uint64),
        b"Prerelease" => Value::text(prerelease),
        b"Metadata" => Value::text(metadata),
        b"Original" => Value::text(original),
        b"IncMajor" => release([major.wrapping_add(1), 0, 0]),
        b"IncMinor" => release([*major, minor.wrapping_add(1), 0]),
        b"IncPatch" => release([*major, *minor, patch.wrapping_add(prerelease.is_empty().into())]),
        b"SetPrerelease" => checked(version.with(*numbers, &arguments[0].lossy(), metadata))?,
        b"SetMetadata" => checked(version.with(*numbers, prerelease, &arguments[0].lossy()))?,
        b"Compare" => Value::int(order as i64),
        b"LessThan" => Value::Bool(order.is_lt()),
        b"LessThanEqual" => Value::Bool(order.is_le()),
        b"GreaterThan" => Value::Bool(order.is_gt()),
        b"GreaterThanEqual" => Value::Bool(order.is_ge()),
        _ => Value::Bool(order.is_eq()),
    })
}
