//! `cidr_subnet`: carving a range of addresses into equal subnets.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::data::{invalid, is_none};
use super::weigh::charge;

pub(super) fn subnet(state: &State, range: &Value, bits: &Value, index: &Value) -> Result<Value, Error> {
    if is_none(range) {
        return Ok(Value::UNDEFINED);
    }
    charge(state, 4)?;
    carve(range, bits, index).map(Value::from).map_err(|cause| invalid(format!("cidr_subnet: {cause}")))
}

fn carve(range: &Value, bits: &Value, index: &Value) -> Result<String, &'static str> {
    let (address, prefix) = range.as_str().and_then(parse).ok_or("the value is not a range such as 10.0.0.0/16")?;
    let whole = |value: &Value| u128::try_from(value.clone()).ok().filter(|_| value.kind() == ValueKind::Number);
    let (bits, index) = whole(bits).zip(whole(index)).ok_or("`bits` and `index` must be whole numbers from 0")?;
    let room = width(address) - prefix;
    let bits = u32::try_from(bits).ok().filter(|bits| *bits <= room).ok_or("the range has not that many bits left")?;
    // Shifting by all 128 bits leaves nothing.
    let left = |number: u128, by| number.checked_shl(by).unwrap_or(0);
    if index & left(u128::MAX, bits) != 0 {
        return Err("the index is past the last subnet that `bits` gives");
    }
    let start = |address: u128| address & left(u128::MAX, room) | left(index, room - bits);
    let start: IpAddr = match address {
        IpAddr::V4(address) => Ipv4Addr::from_bits(start(address.to_bits().into()) as u32).into(),
        IpAddr::V6(address) => Ipv6Addr::from_bits(start(address.to_bits())).into(),
    };
    Ok(format!("{start}/{}", prefix + bits))
}

fn parse(range: &str) -> Option<(IpAddr, u32)> {
    let (address, prefix) = range.split_once('/').filter(|(_, prefix)| !prefix.starts_with('+'))?;
    let (address, prefix) = (address.parse().ok()?, prefix.parse().ok()?);
    (prefix <= width(address)).then_some((address, prefix))
}

fn width(address: IpAddr) -> u32 {
    if address.is_ipv4() { Ipv4Addr::BITS } else { Ipv6Addr::BITS }
}
