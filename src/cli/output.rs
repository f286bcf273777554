//! Writing to the terminal: colour only where it is wanted, and a closed pipe is no error.

use std::io::{self, Write};
use std::process::ExitCode;

use anstream::AutoStream;

use crate::yaml::Diagnostic;

/// How a command that reports is asked to.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Success, unless something was found.
pub fn exit_status(found: bool) -> ExitCode {
    if found { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

/// Prints data, byte for byte.
pub fn data(text: &str) -> io::Result<()> {
    write(io::stdout().lock(), text).map(drop)
}

/// Prints a report for people. ANSI styles are dropped unless it goes to a terminal and `NO_COLOR` is unset.
pub fn report(text: &str) -> io::Result<()> {
    report_while_read(text).map(drop)
}

/// The same, for a report without an end. False once nothing reads it any more.
pub fn report_while_read(text: &str) -> io::Result<bool> {
    // Styled beforehand, so that it goes out in one write and no other process's line gets inside it.
    let mut styled = AutoStream::new(Vec::new(), AutoStream::choice(&io::stdout()));
    styled.write_all(text.as_bytes())?;
    write(io::stdout().lock(), &String::from_utf8_lossy(&styled.into_inner()))
}

/// Prints to standard error. ANSI styles are dropped unless it is a terminal and `NO_COLOR` is unset.
pub fn note(text: &str) {
    // There is nowhere left to report that reporting failed.
    let _ = write(anstream::stderr().lock(), &format!("{text}\n"));
}

fn write(mut stream: impl Write, text: &str) -> io::Result<bool> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true),
    }
}

pub fn diagnostic(diagnostic: &Diagnostic) {
    note(&format!("{}\n", diagnostic.render(true)));
}

/// Prints the error that ends a command.
pub fn failure(error: &anyhow::Error) {
    match error.downcast_ref::<Diagnostic>() {
        Some(found) => diagnostic(found),
        None => note(&format!("error: {error:#}")),
    }
}
