//! Writing to the terminal: colour only where it is wanted, and a closed pipe is no error.

use std::io::{self, Write};

use crate::yaml::Diagnostic;

/// Prints data, byte for byte.
pub fn data(text: &str) -> io::Result<()> {
    write(io::stdout().lock(), text)
}

/// Prints to standard error. ANSI styles are dropped unless it is a terminal and `NO_COLOR` is unset.
pub fn note(text: &str) {
    // There is nowhere left to report that reporting failed.
    let _ = write(anstream::stderr().lock(), &format!("{text}\n"));
}

fn write(mut stream: impl Write, text: &str) -> io::Result<()> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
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
