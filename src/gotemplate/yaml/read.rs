//! Reads the lists and maps of a document. No error repeats the text.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::resolve::{Scalar, resolve};
use super::scan::{Cursor, Indent, Layout, is_forbidden};
use super::tree::{Entries, Tree};
use crate::gotemplate::budget::Budget;
use crate::gotemplate::fault::{Fault, Result};
use crate::gotemplate::json::ENTRY_BYTES;
use crate::gotemplate::number;

/// The first document. As in go-yaml, whatever follows its top-level value is not looked at.
pub(crate) fn read<T: Tree>(bytes: &[u8], budget: &mut Budget) -> Result<T> {
    budget.scan(2 * bytes.len())?;
    let text = std::str::from_utf8(bytes).map_err(|_| Fault::new("yaml: invalid UTF-8"))?;
    let mut text = Cow::Borrowed(text.strip_prefix('\u{FEFF}').unwrap_or(text));
    // No early exit, so that this is vectorised.
    if bytes.iter().fold(false, |found, byte| found | (!matches!(byte, b' '..=b'~') & (*byte != b'\n'))) {
        if text.contains(is_forbidden) {
            return Err(Fault::new("yaml: control characters are not allowed"));
        } else if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
    }
    let mut reader = Reader {
        cursor: Cursor::new(&text),
        anchors: HashMap::new(),
        is_replaying: false,
        open_anchors: Vec::new(),
        budget,
    };
    reader.cursor.skip_to_token(Layout::Block)?;
    while reader.cursor.peek(0) == b'%' && reader.cursor.column() == 0 {
        reader.cursor.rest_of_line();
        reader.cursor.skip_to_token(Layout::Block)?;
    }
    if reader.cursor.is_at_marker("---") {
        reader.cursor.at += 3;
    }
    reader.node(Place { parent: -1, slot: Slot::Document, tag: None }, 0)
}

/// Where a node stands, which decides what it may be.
#[derive(Clone, Copy)]
struct Place<'t> {
    parent: Indent,
    slot: Slot,
    tag: Option<&'t str>,
}

#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Document,
    /// After `key:`. A list may follow at the key's own indent.
    Value,
    /// After `-`. A list or a map may start on the same line.
    Item,
    /// After the `:` of a `? key`, where both may.
    ExplicitValue,
    Flow,
}

enum Key<'t> {
    Named(Cow<'t, str>),
    /// `<<`.
    Merge,
}

struct Reader<'t, 'b> {
    cursor: Cursor<'t>,
    /// Where each anchor's nodes start, in order. An alias reads its node again, and so pays for it again.
    anchors: HashMap<&'t str, Vec<(Cursor<'t>, Place<'t>)>>,
    is_replaying: bool,
    /// Where the nodes start that aliases are reading now.
    open_anchors: Vec<usize>,
    budget: &'b mut Budget,
}

impl Place<'_> {
    fn layout(&self) -> Layout {
        if self.slot == Slot::Flow { Layout::Flow } else { Layout::Block }
    }
}

const IN_FLOW: Place = Place { parent: -1, slot: Slot::Flow, tag: None };

impl<'t> Reader<'t, '_> {
    fn node<T: Tree>(&mut self, mut place: Place<'t>, depth: usize) -> Result<T> {
        self.budget.work(2)?;
        self.budget.allocate(ENTRY_BYTES)?;
        let mut may_nest = matches!(place.slot, Slot::Item | Slot::ExplicitValue);
        // An anchor and a tag may each come first.
        for _ in 0..3 {
            self.cursor.skip_to_token(place.layout())?;
            if self.is_absent(place) {
                return self.finish(tagged(Cow::Borrowed(""), true, place.tag));
            }
            if place.slot != Slot::Flow && (may_nest || self.cursor.starts_line()) {
                let column = self.cursor.column();
                if self.cursor.is_at(b'-') {
                    return self.block_list(column, place.parent, depth);
                }
                let key = self.simple_key()?;
                if key.is_some() || self.cursor.is_at(b'?') {
                    return self.block_map(column, key, depth);
                }
            }
            if !self.property(&mut place)? {
                break;
            }
            may_nest = false;
        }
        match self.cursor.peek(0) {
            b'*' => self.alias(depth),
            b'[' => self.flow_list(depth),
            b'{' => self.flow_map(depth),
            _ => {
                let scalar = self.scalar(place)?;
                self.finish(scalar)
            }
        }
    }

    fn is_absent(&self, place: Place) -> bool {
        let cursor = &self.cursor;
        if place.slot == Slot::Flow {
            return matches!(cursor.peek(0), b',' | b']' | b'}' | b':');
        }
        let takes_list = matches!(place.slot, Slot::Value | Slot::ExplicitValue);
        let may_be_level = || (takes_list && cursor.is_at(b'-')) || matches!(cursor.peek(0), b'|' | b'>');
        let is_outside = cursor.column() < place.parent || (cursor.column() == place.parent && !may_be_level());
        cursor.is_at_document_end() || (cursor.starts_line() && is_outside)
    }

    /// Reads an anchor or a tag, if one is here.
    fn property(&mut self, place: &mut Place<'t>) -> Result<bool> {
        match self.cursor.peek(0) {
            b'!' => place.tag = Some(self.cursor.take_while(|byte| !byte.is_ascii_whitespace())),
            b'&' => {
                let name = self.anchor_name()?;
                let start = self.cursor;
                if !self.is_replaying {
                    self.budget.allocate(4 * ENTRY_BYTES)?;
                    self.anchors.entry(name).or_default().push((start, *place));
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn anchor_name(&mut self) -> Result<&'t str> {
        self.cursor.at += 1;
        let name = self.cursor.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
        if name.is_empty() || !b" \t\n\0?:,]}%@`".contains(&self.cursor.peek(0)) {
            return Err(self.cursor.fault("did not find expected alphabetic or numeric character"));
        }
        Ok(name)
    }

    /// Reads an alias, and has `read` read what it stands for.
    fn replay<R>(&mut self, read: impl FnOnce(&mut Self, Place<'t>) -> Result<R>) -> Result<R> {
        let name = self.anchor_name()?;
        let (resume, was_replaying) = (self.cursor, self.is_replaying);
        let all = self.anchors.get(name).map_or(&[][..], Vec::as_slice);
        let latest = all[..all.partition_point(|(start, _)| start.at < resume.at)].last();
        let (start, place) = *latest.ok_or_else(|| resume.fault("unknown anchor referenced"))?;
        if self.open_anchors.contains(&start.at) {
            return Err(resume.fault("an anchor's value contains itself"));
        }
        (self.cursor, self.is_replaying) = (start, true);
        self.open_anchors.push(start.at);
        let node = read(self, place)?;
        self.open_anchors.pop();
        // A scalar's reader looks ahead over blank lines.
        self.cursor.skip_to_token(Layout::Flow)?;
        self.budget.scan(4 * (self.cursor.at - start.at))?;
        (self.cursor, self.is_replaying) = (resume, was_replaying);
        Ok(node)
    }

    fn alias<T: Tree>(&mut self, depth: usize) -> Result<T> {
        let depth = self.budget.descend(depth)?;
        self.replay(|reader, place| reader.node(place, depth))
    }

    fn scalar(&mut self, place: Place<'t>) -> Result<Scalar<'t>> {
        let (text, is_plain) = match self.cursor.peek(0) {
            b'"' | b'\'' => (self.cursor.quoted()?, false),
            b'|' | b'>' if place.slot != Slot::Flow => (self.cursor.block_scalar(place.parent)?.into(), false),
            _ if self.cursor.can_start_plain(place.layout()) => (self.cursor.plain(place.parent, place.layout()), true),
            b'-' => return Err(self.cursor.fault("block sequence entries are not allowed in this context")),
            b'%' | b'@' | b'`' => return Err(self.cursor.fault("found character that cannot start any token")),
            _ => return Err(self.cursor.fault("did not find expected node content")),
        };
        if place.slot != Slot::Flow && !self.cursor.starts_line() {
            self.cursor.skip_spaces();
            if self.cursor.is_at(b':') {
                return Err(self.cursor.fault("mapping values are not allowed in this context"));
            }
        }
        Ok(tagged(text, is_plain, place.tag))
    }

    fn finish<T: Tree>(&mut self, scalar: Scalar) -> Result<T> {
        match &scalar {
            Scalar::Float(float) if !float.is_finite() => return Err(self.cursor.fault("JSON has no such number")),
            Scalar::Str(text) => self.budget.allocate(text.len())?,
            _ => {}
        }
        Ok(T::scalar(scalar))
    }

    /// A key on one line, and its `:`. If there is none, nothing is read.
    fn simple_key(&mut self) -> Result<Option<Key<'t>>> {
        let (start, mut ahead) = (self.cursor, self.cursor);
        while matches!(ahead.peek(0), b'&' | b'!') {
            ahead.take_while(|byte| !byte.is_ascii_whitespace());
            ahead.skip_spaces();
        }
        let is_bare = ahead.at == start.at;
        let plain = match ahead.peek(0) {
            b'"' | b'\'' => ahead.quoted().map(|_| None)?,
            _ if ahead.peek(0) == b'*' || ahead.can_start_plain(Layout::Block) => Some(ahead.plain_line(Layout::Block)),
            _ => return Ok(None),
        };
        ahead.skip_spaces();
        if !ahead.is_at(b':') || !ahead.is_on_line_of(&start) {
            return Ok(None);
        }
        let key = match plain.filter(|text| is_bare && !text.starts_with('*')) {
            Some("<<") => Key::Merge,
            Some(text) => self.named(tagged(text.into(), true, None))?,
            None => self.key(|cursor| cursor.plain_line(Layout::Block).into())?,
        };
        self.cursor = ahead;
        self.cursor.at += 1;
        Ok(Some(key))
    }

    /// A key in any of its forms, with `plain` to read one that has no quotes.
    fn key(&mut self, plain: impl FnOnce(&mut Cursor<'t>) -> Cow<'t, str>) -> Result<Key<'t>> {
        let mut place = IN_FLOW;
        while self.property(&mut place)? {
            self.cursor.skip_spaces();
        }
        let scalar = match self.cursor.peek(0) {
            b'*' => self.replay(|reader, place| {
                reader.cursor.skip_to_token(place.layout())?;
                reader.scalar(place)
            })?,
            b'"' | b'\'' => tagged(self.cursor.quoted()?, false, place.tag),
            b'[' | b'{' => return Err(self.cursor.fault("invalid map key")),
            _ => match plain(&mut self.cursor) {
                text if text == "<<" => return Ok(Key::Merge),
                text => tagged(text, true, place.tag),
            },
        };
        self.named(scalar)
    }

    /// What follows a `?`.
    fn explicit_key(&mut self, mut place: Place<'t>) -> Result<Key<'t>> {
        loop {
            self.cursor.skip_to_token(Layout::Block)?;
            if self.is_absent(place) {
                return self.named(Scalar::Null);
            } else if !self.property(&mut place)? {
                return self.scalar(place).and_then(|scalar| self.named(scalar));
            }
        }
    }

    fn named(&mut self, scalar: Scalar<'t>) -> Result<Key<'t>> {
        let name = match scalar {
            Scalar::Null => return Err(self.cursor.fault("a key is null")),
            Scalar::Bool(truth) => truth.to_string().into(),
            Scalar::Int(whole) => whole.to_string().into(),
            // Through a float32, as sigs.k8s.io/yaml has it.
            Scalar::Float(float) => number::general((float as f32).to_string().parse().unwrap_or(float), None).into(),
            Scalar::Str(text) => text,
        };
        self.budget.allocate(name.len()).map(|()| Key::Named(name))
    }

    fn add<T: Tree>(&mut self, entries: &mut Entries<'t, T>, key: Key<'t>, value: T) -> Result<()> {
        let Key::Named(name) = key else {
            for merged in value.into_items().unwrap_or_else(|map| vec![map]).into_iter().rev() {
                let refused = || self.cursor.fault("map merge requires map or sequence of maps as the value");
                let merged = merged.into_entries().ok_or_else(refused)?;
                self.budget.work(merged.len())?;
                entries.extend(merged);
            }
            return Ok(());
        };
        entries.push((name, value));
        Ok(())
    }

    /// Goes to the next token, and tells whether it starts a line at `column`.
    fn continues(&mut self, column: Indent, expected: &str) -> Result<bool> {
        self.cursor.skip_to_token(Layout::Block)?;
        match &self.cursor {
            cursor if cursor.is_at_document_end() => Ok(false),
            cursor if !cursor.starts_line() || cursor.column() > column => Err(cursor.fault(expected)),
            cursor => Ok(cursor.column() == column),
        }
    }

    fn block_list<T: Tree>(&mut self, column: Indent, parent: Indent, depth: usize) -> Result<T> {
        const EXPECTED: &str = "did not find expected '-' indicator";
        let (depth, mut items) = (self.budget.descend(depth)?, Vec::new());
        loop {
            self.cursor.at += 1;
            items.push(self.node(Place { parent: column, slot: Slot::Item, tag: None }, depth)?);
            match self.continues(column, EXPECTED)? {
                true if self.cursor.is_at(b'-') => {}
                true if column > parent => return Err(self.cursor.fault(EXPECTED)),
                _ => return Ok(T::list(items)),
            }
        }
    }

    fn block_map<T: Tree>(&mut self, column: Indent, mut key: Option<Key<'t>>, depth: usize) -> Result<T> {
        const EXPECTED: &str = "did not find expected key";
        let (depth, mut entries) = (self.budget.descend(depth)?, Vec::new());
        self.budget.allocate(T::MAP_BYTES)?;
        loop {
            let place = |slot| Place { parent: column, slot, tag: None };
            let (name, value) = match key {
                Some(key) => (key, self.node(place(Slot::Value), depth)?),
                None if self.cursor.is_at(b'?') => {
                    self.cursor.at += 1;
                    let key = self.explicit_key(place(Slot::Item))?;
                    if self.continues(column, EXPECTED)? && self.cursor.is_at(b':') {
                        self.cursor.at += 1;
                        (key, self.node(place(Slot::ExplicitValue), depth)?)
                    } else {
                        (key, T::scalar(Scalar::Null))
                    }
                }
                None if self.cursor.is_at(b'-') => return Err(self.cursor.fault(EXPECTED)),
                None => return Err(self.cursor.fault("could not find expected ':'")),
            };
            self.add(&mut entries, name, value)?;
            if !self.continues(column, EXPECTED)? {
                return Ok(T::map(entries));
            }
            key = self.simple_key()?;
        }
    }

    /// Goes past the opening bracket or a comma, and tells whether a member follows before `close`.
    fn has_member(&mut self, is_first: bool, close: u8) -> Result<bool> {
        if is_first || self.eat_in_flow(b',')? {
            self.cursor.at += usize::from(is_first);
            if !self.eat_in_flow(close)? {
                let is_missing = self.cursor.is_at_document_end() || b",:]}".contains(&self.cursor.peek(0));
                return if is_missing {
                    Err(self.cursor.fault("did not find expected node content"))
                } else {
                    Ok(true)
                };
            }
        } else if !self.eat_in_flow(close)? {
            return Err(self.cursor.fault(&format!("did not find expected ',' or '{}'", char::from(close))));
        }
        Ok(false)
    }

    fn eat_in_flow(&mut self, sign: u8) -> Result<bool> {
        self.cursor.skip_to_token(Layout::Flow)?;
        let is_here = self.cursor.peek(0) == sign;
        self.cursor.at += usize::from(is_here);
        Ok(is_here)
    }

    fn flow_list<T: Tree>(&mut self, depth: usize) -> Result<T> {
        let (depth, mut items) = (self.budget.descend(depth)?, Vec::new());
        while self.has_member(items.is_empty(), b']')? {
            let (start, was_replaying) = (self.cursor, self.is_replaying);
            let mut item = self.node(IN_FLOW, depth)?;
            // `[a: b]` holds a map.
            if self.eat_in_flow(b':')? {
                (self.cursor, self.is_replaying) = (start, true);
                let (key, mut entries) = (self.flow_key()?, Vec::new());
                self.is_replaying = was_replaying;
                let inner = self.budget.descend(depth)?;
                self.budget.allocate(T::MAP_BYTES)?;
                self.flow_value(&mut entries, key, inner)?;
                item = T::map(entries);
            }
            items.push(item);
        }
        Ok(T::list(items))
    }

    fn flow_map<T: Tree>(&mut self, depth: usize) -> Result<T> {
        let (depth, mut entries, mut is_first) = (self.budget.descend(depth)?, Vec::new(), true);
        while self.has_member(std::mem::take(&mut is_first), b'}')? {
            self.budget.allocate(if entries.is_empty() { T::MAP_BYTES } else { 0 })?;
            let key = self.flow_key()?;
            self.flow_value(&mut entries, key, depth)?;
        }
        Ok(T::map(entries))
    }

    fn flow_key(&mut self) -> Result<Key<'t>> {
        self.eat_in_flow(b'?')?;
        self.cursor.skip_to_token(Layout::Flow)?;
        self.key(|cursor| if cursor.can_start_plain(Layout::Flow) { cursor.plain(-1, Layout::Flow) } else { "".into() })
    }

    fn flow_value<T: Tree>(&mut self, entries: &mut Entries<'t, T>, key: Key<'t>, depth: usize) -> Result<()> {
        self.budget.allocate(ENTRY_BYTES)?;
        let value = if self.eat_in_flow(b':')? { self.node(IN_FLOW, depth)? } else { T::scalar(Scalar::Null) };
        self.add(entries, key, value)
    }
}

fn tagged<'t>(text: Cow<'t, str>, is_plain: bool, tag: Option<&str>) -> Scalar<'t> {
    let resolved = match tag {
        None if is_plain => resolve(&text),
        Some("!!int" | "!!float" | "!!bool" | "!!null") => resolve(&text),
        Some("!!binary") => {
            let bytes = STANDARD.decode(text.replace('\n', "")).ok();
            bytes.map(|bytes| Scalar::Str(String::from_utf8_lossy(&bytes).into_owned().into()))
        }
        _ => None,
    };
    resolved.unwrap_or(Scalar::Str(text))
}
