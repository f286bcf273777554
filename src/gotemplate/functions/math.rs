//! Arithmetic, ranges, and turning any value into a number. Integers wrap, as in Go.

use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::function::{Argument, Function, function};
use crate::gotemplate::context::Context;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::format::to_text;
use crate::gotemplate::number::{parse_float, parse_int64};
use crate::gotemplate::value::{IntType, ListType, Value};

pub const FUNCTIONS: &[Function] = &[
    function("int", "a", |cx, a| to_int(cx, &a[0]).map(Value::int)),
    function("int64", "a", |cx, a| to_int(cx, &a[0]).map(Value::int64)),
    function("float64", "a", |cx, a| to_float(cx, &a[0]).map(Value::Float)),
    function("atoi", "s", |_, a| Ok(Value::int(a[0].lossy().parse().unwrap_or(0)))),
    function("toDecimal", "a", |cx, a| {
        let text = to_text(&a[0], &mut cx.budget)?;
        cx.budget.scan(text.len()).map(|()| Value::int64(i64::from_str_radix(&text.lossy(), 8).unwrap_or(0)))
    }),
    function("add1", "a", |cx, a| Ok(Value::int64(to_int(cx, &a[0])?.wrapping_add(1)))),
    function("add", "a*", |cx, a| integers(cx, a, |a, b| Some(a.wrapping_add(b)))),
    function("sub", "aa", |cx, a| integers(cx, a, |a, b| Some(a.wrapping_sub(b)))),
    function("mul", "aa*", |cx, a| integers(cx, a, |a, b| Some(a.wrapping_mul(b)))),
    function("div", "aa", |cx, a| integers(cx, a, |a, b| (b != 0).then(|| a.wrapping_div(b)))),
    function("mod", "aa", |cx, a| integers(cx, a, |a, b| (b != 0).then(|| a.wrapping_rem(b)))),
    function("max biggest", "aa*", |cx, a| integers(cx, a, |a, b| Some(a.max(b)))),
    function("min", "aa*", |cx, a| integers(cx, a, |a, b| Some(a.min(b)))),
    function("add1f", "a", |cx, a| decimals(cx, &[a[0].clone(), Value::int(1)], |a, b| Some(a + b))),
    function("addf", "a*", |cx, a| decimals(cx, a, |a, b| Some(a + b))),
    function("subf", "aa*", |cx, a| decimals(cx, a, |a, b| Some(a - b))),
    function("mulf", "aa*", |cx, a| decimals(cx, a, |a, b| Some(a * b))),
    function("divf", "aa*", |cx, a| {
        decimals(cx, a, |a, b| (!b.is_zero()).then(|| (a / b).with_scale_round(16, RoundingMode::HalfUp)))
    }),
    function("maxf", "aa*", |cx, a| floats(cx, a, f64::max)),
    function("minf", "aa*", |cx, a| floats(cx, a, f64::min)),
    function("floor", "a", |cx, a| Ok(Value::Float(to_float(cx, &a[0])?.floor()))),
    function("ceil", "a", |cx, a| Ok(Value::Float(to_float(cx, &a[0])?.ceil()))),
    function("round", "aif*", |cx, a| {
        let scale = 10f64.powf(a[1].whole() as f64);
        let (scaled, threshold) = (to_float(cx, &a[0])? * scale, a.get(2).map_or(Ok(0.5), |it| to_float(cx, it))?);
        Ok(Value::Float(if scaled.fract() >= threshold { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    function("until", "i", |cx, a| range_list(cx, 0, a[0].whole(), a[0].whole().signum())),
    function("untilStep", "iii", |cx, a| range_list(cx, a[0].whole(), a[1].whole(), a[2].whole())),
    function("seq", "i*", |cx, a| {
        let (first, step, last) = match a {
            [last] => (1, None, last.whole()),
            [first, last] => (first.whole(), None, last.whole()),
            [first, step, last] => (first.whole(), Some(step.whole()), last.whole()),
            _ => return Ok(Value::text("")),
        };
        let direction = if last < first { -1 } else { 1 };
        let numbers = range(cx, first, last.wrapping_add(direction), step.unwrap_or(direction))?;
        let mut text = String::new();
        for number in numbers {
            cx.budget.work(1)?;
            text.extend([if text.is_empty() { "" } else { " " }, &number.to_string()]);
        }
        cx.text(text)
    }),
];

/// Zero for what is no number.
pub fn to_int(context: &mut Context, value: &Value) -> Result<i64> {
    Ok(match value {
        Value::Int(whole, of) if *of != IntType::Duration => *whole,
        // What the processor gives Go for a number that is out of range.
        Value::Float(float) => Some(*float as i64).filter(|_| float.abs() < i64::MAX as f64).unwrap_or(i64::MIN),
        Value::Bool(truth) => (*truth).into(),
        Value::Str(text) => {
            context.budget.scan(4 * text.len())?;
            let text = text.lossy();
            let whole = text.trim_end_matches('0').strip_suffix('.').filter(|_| text.ends_with('0'));
            parse_int64(whole.unwrap_or(&text)).unwrap_or(0)
        }
        _ => 0,
    })
}

fn to_float(context: &mut Context, value: &Value) -> Result<f64> {
    match value {
        Value::Float(float) => Ok(*float),
        Value::Str(text) => context.budget.scan(4 * text.len()).map(|()| parse_float(&text.lossy()).unwrap_or(0.0)),
        _ => Ok(to_int(context, value)? as f64),
    }
}

fn by_zero() -> Fault {
    Fault::new("division by zero")
}

fn integers(context: &mut Context, values: &[Value], combine: fn(i64, i64) -> Option<i64>) -> Result<Value> {
    let first = to_int(context, values.first().unwrap_or(&Value::Nil))?;
    let next = |result, value| combine(result, to_int(context, value)?).ok_or_else(by_zero);
    values.iter().skip(1).try_fold(first, next).map(Value::int64)
}

fn floats(context: &mut Context, values: &[Value], combine: fn(f64, f64) -> f64) -> Result<Value> {
    let first = to_float(context, &values[0])?;
    values[1..].iter().try_fold(first, |result, value| Ok(combine(result, to_float(context, value)?))).map(Value::Float)
}

/// Sprig computes in decimal, so that `addf 0.1 0.2` is 0.3.
fn decimals(
    context: &mut Context,
    values: &[Value],
    combine: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>,
) -> Result<Value> {
    let mut result: Option<BigDecimal> = None;
    for value in values {
        let size = result.as_ref().map_or(0, |it| it.digits() + it.fractional_digit_count().unsigned_abs()) as usize;
        context.budget.work(500 + size.saturating_mul(size) / 16)?;
        let next =
            format!("{:e}", to_float(context, value)?).parse().map_err(|_| Fault::new("a number is not finite"))?;
        result = Some(match result {
            Some(result) => combine(result, next).ok_or_else(by_zero)?,
            None => next,
        });
    }
    let (digits, scale) = result.unwrap_or_default().into_bigint_and_exponent();
    Ok(Value::Float(format!("{digits}e{}", -scale).parse().unwrap_or_default()))
}

/// From `start` to before `stop`. It is paid for before any of it is made.
fn range(context: &mut Context, start: i64, stop: i64, step: i64) -> Result<impl Iterator<Item = i64> + use<>> {
    let span = i128::from(stop) - i128::from(start);
    let leads_there = step != 0 && span.signum() == step.signum().into();
    let count = if leads_there { span.unsigned_abs().div_ceil(step.unsigned_abs().into()) } else { 0 };
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    context.budget.work(count / 4)?;
    context.budget.allocate(count.saturating_mul(size_of::<Value>()))?;
    Ok((0..count as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

fn range_list(context: &mut Context, start: i64, stop: i64, step: i64) -> Result<Value> {
    Ok(Value::list(ListType::Ints, range(context, start, stop, step)?.map(Value::int).collect()))
}
