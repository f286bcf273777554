//! The span that puts the rule and the parent on every log line of a reconcile.

use std::fmt;

use tracing::{Event, Span, Subscriber};
use tracing_subscriber::fmt::format::{self, Format, Json, JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormattedFields, Layer, MakeWriter};
use tracing_subscriber::registry::LookupSpan;

use super::queue::Key;

/// The span of one job. Events inside it must not have a `rule` or a `parent` of their own.
pub fn reconcile_span(key: &Key) -> Span {
    // At the level of errors, so that it is enabled whenever any line is.
    tracing::error_span!("reconcile", rule = &*key.rule, parent = %key.subject)
}

/// Makes a layer write each event as one flat JSON object, with its span's fields beside its own.
pub fn json_layer<S, N, E, W>(layer: Layer<S, N, E, W>) -> impl tracing_subscriber::Layer<S>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    W: for<'a> MakeWriter<'a> + 'static,
{
    let events = format::json().flatten_event(true).with_target(false).with_current_span(false).with_span_list(false);
    layer.fmt_fields(JsonFields::new()).event_format(FlatJson(events))
}

/// The stock JSON format can only nest a span's fields under a key of their own.
struct FlatJson(Format<Json>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for FlatJson {
    fn format_event(&self, context: &FmtContext<S, JsonFields>, mut writer: Writer, event: &Event) -> fmt::Result {
        let Some(span) = context.parent_span() else { return self.0.format_event(context, writer, event) };
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        // Both are JSON objects, so one's closing brace and the other's opening brace give way to a comma.
        let extensions = span.extensions();
        let fields = extensions.get::<FormattedFields<JsonFields>>().and_then(|fields| fields.strip_prefix('{'));
        match (line.trim_end().strip_suffix('}'), fields) {
            (Some(own), Some(fields)) if fields != "}" => writeln!(writer, "{own},{fields}"),
            _ => writer.write_str(&line),
        }
    }
}
