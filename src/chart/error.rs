//! Why a chart could not be read, loaded or rendered.

use std::fmt;

use crate::gotemplate::Fault;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Error {
    /// Such as `podinfo/templates/x.yaml:12`. For an error inside `tpl`, the place of the outermost `tpl` call.
    pub place: Option<String>,
    pub message: String,
    /// Whether a template that came from a value, and not from the chart's author, may have chosen the message.
    pub is_inside_tpl: bool,
}

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Error {
        Error { place: None, message: message.into(), is_inside_tpl: false }
    }

    pub(super) fn at(place: impl fmt::Display, message: impl fmt::Display) -> Error {
        Error { place: Some(place.to_string()), ..Error::new(message.to_string()) }
    }

    /// A fault that is in this file, unless it names its own.
    pub(super) fn in_file(path: &str, mut fault: Fault) -> Error {
        fault.file.get_or_insert_with(|| path.into());
        fault.into()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        let line = fault.line.map_or(String::new(), |line| format!(":{line}"));
        let place = fault.file.as_ref().map(|file| format!("{file}{line}"));
        Error { place, message: fault.message.clone(), is_inside_tpl: fault.is_inside_tpl }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Some(place) => write!(formatter, "{place}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}
