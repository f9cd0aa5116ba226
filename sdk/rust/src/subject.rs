use std::fmt::{Display, Write};

use crate::{Change, Column, Config, Result, Setting, Table, Value};

/// Turns anything into one token of a subject, as Sluice does with a table's name.
///
/// Each byte of `.`, `*`, `>`, `%`, white space and control characters becomes `%XX`. Empty text is `%`.
pub fn token(text: impl Display) -> String {
    let mut token = String::new();
    for c in text.to_string().chars() {
        if matches!(c, '.' | '%') || forbidden(c) {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                write!(token, "%{byte:02X}").expect("a String takes any text");
            }
        } else {
            token.push(c);
        }
    }
    if token.is_empty() { "%".into() } else { token }
}

fn forbidden(c: char) -> bool {
    matches!(c, '*' | '>') || c.is_whitespace() || c.is_control()
}

/// A subject with fields in it: `{schema}`, `{table}`, `{op}`, `{source}` and `{row.COLUMN}`.
///
/// Each field becomes a [`token`], and NULL becomes `%null`. Bind it with [`Table::subject`].
#[derive(Clone, Debug)]
pub struct Template {
    /// Each field with the text before it.
    fields: Vec<(String, String)>,
    end: String,
}

impl Template {
    /// Parses a template.
    pub fn new(text: &str) -> Result<Self> {
        let refuse = |why: &str| Err(format!("the subject {text} {why}").into());
        let (mut fields, mut sample, mut rest) = (Vec::new(), String::new(), text.trim());
        while let Some((literal, (field, after))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
            let field = field.trim();
            if !field.starts_with("row.") && !["schema", "table", "op", "source"].contains(&field) {
                return refuse(&format!("has the field {{{field}}}: use {{schema}}, {{table}}, {{op}}, {{source}} or {{row.COLUMN}}"));
            }
            fields.push((literal.into(), field.into()));
            (sample, rest) = (sample + literal + "x", after);
        }
        sample += rest;
        if sample.contains(['{', '}']) {
            return refuse("has a brace without its partner");
        }
        if sample.contains(forbidden) || sample.split('.').any(str::is_empty) {
            return refuse("must be tokens joined by dots, without *, > or white space");
        }
        Ok(Self { fields, end: rest.into() })
    }
}

impl Setting for Template {
    fn from_config(config: Config) -> Result<Self> {
        Self::new(&String::from_config(config)?)
    }
}

enum Part {
    Text(String),
    Op,
    Source,
    Column(Column, String),
}

/// A [`Template`] bound to a table.
pub struct Subject(Vec<Part>);

impl Table {
    /// Binds a template, and declares that the table [`exposes`](Self::exposes) what it reads.
    pub fn subject(&mut self, template: &Template) -> Result<Subject> {
        self.exposes();
        let mut parts = Vec::new();
        for (literal, field) in &template.fields {
            parts.push(Part::Text(literal.clone()));
            parts.push(match (field.as_str(), field.strip_prefix("row.")) {
                (_, Some(name)) => {
                    let column = self.column(name).ok_or_else(|| format!("a subject needs the column {name}, which the table lacks"))?;
                    Part::Column(column, name.into())
                }
                ("schema", _) => Part::Text(token(&self.name().schema)),
                ("table", _) => Part::Text(token(&self.name().table)),
                ("op", _) => Part::Op,
                _ => Part::Source,
            });
        }
        parts.push(Part::Text(template.end.clone()));
        Ok(Subject(parts))
    }
}

impl Subject {
    /// Fills in the template, taking columns from `get`, such as `|column| change.latest_value(column)`.
    /// It fails if one of them is absent.
    pub fn of<'a>(&self, change: &Change, get: impl Fn(Column) -> Value<'a>) -> Result<String> {
        let mut subject = String::new();
        for part in &self.0 {
            match part {
                Part::Text(text) => subject += text,
                Part::Op => subject += &change.op.to_string(),
                Part::Source => subject += &token(change.txn.source),
                Part::Column(column, name) => match get(*column) {
                    Value::Absent => {
                        return Err(
                            format!("a subject needs the column {name}, which the binlog left out: set binlog_row_image=FULL").into()
                        );
                    }
                    Value::Null => subject += "%null",
                    value => subject += &token(value),
                },
            }
        }
        Ok(subject)
    }
}
