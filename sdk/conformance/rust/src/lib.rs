//! This plugin uses every part of the Rust SDK. The same plugin in ../go must give the same output.

use std::collections::BTreeMap;

use sluice_plugin::{Change, Column, Config, Ddl, Definition, Kind, Level, Name, Op, Plugin, Result, Row, Table, Tables, Template, Value};
use sluice_plugin::{Key, Rule, RuleKind, count, log, token};

struct Conformance {
    withhold: Option<bool>,
    text: Option<String>,
    numbers: Vec<i64>,
    nested: BTreeMap<String, f64>,
    tables: Tables,
    subject: Option<Template>,
    hide: Option<String>,
}

sluice_plugin::export!(Conformance);

impl Plugin for Conformance {
    const KEYS: &[Key] = &[
        Key::Public("withhold"),
        Key::Secret("text"),
        Key::Public("numbers"),
        Key::Public("nested"),
        Key::Public("tables"),
        Key::Public("subject"),
        Key::Public("hide"),
    ];

    fn configure(with: &mut Config) -> Result<Self> {
        Ok(Self {
            withhold: with.take("withhold")?,
            text: with.take("text")?,
            numbers: with.take::<Option<_>>("numbers")?.unwrap_or_default(),
            nested: with.take::<Option<_>>("nested")?.unwrap_or_default(),
            tables: with.take("tables")?,
            subject: with.take("subject")?,
            hide: with.take("hide")?,
        })
    }

    fn withholds_sql(&self) -> bool {
        self.withhold == Some(true)
    }

    fn rules(&self) -> Vec<Rule> {
        let Some(column) = self.hide.clone() else { return Vec::new() };
        vec![
            Rule {
                text: format!("hide {column}"),
                tables: self.tables.clone(),
                column,
                hides: true,
                in_part: false,
                in_each_table: true,
                ..Rule::default()
            },
            Rule { text: "shown".into(), kind: RuleKind::Reveal, column: "shown".into(), ..Rule::default() },
        ]
    }

    fn rename(&self, name: Name) -> Name {
        if name.schema == "old" { Name { schema: "new".into(), ..name } } else { name }
    }

    fn ddl(&self, ddl: &Ddl) -> Result<bool> {
        if ddl.name.table == "forbidden" {
            let former = ddl.renamed_from.clone().unwrap_or_default();
            return Err(format!("{}|{}|{former}|{}|{}", ddl.kind, ddl.name, ddl.origin, ddl.sql).into());
        }
        Ok(ddl.kind != "truncate")
    }

    fn bind(&self, table: &mut Table) -> Result {
        if let Some(template) = self.subject.as_ref().filter(|_| self.tables.matches(table.name())) {
            let subject = table.subject(template)?;
            table.on_change(move |change| subject.of(change, |column| change.latest_value(column)).map(|target| change.route(&target)));
        }
        if let Some(column) = &self.hide {
            hide(table, &self.tables, column)?;
        }
        match table.name().table.as_str() {
            "values" => values(table),
            "edits" => edits(table),
            "shape" => shape(table),
            "split" => split(table),
            "keyless" => table.remove("id"),
            "missing" => table.remove("nothing"),
            "context" => context(table),
            "lookup" => lookup(table),
            "settings" => {
                let text = self.text.as_deref().unwrap_or_default();
                let seen = format!("{text}|{}|{}|{}", self.numbers.len(), self.numbers[1], self.nested["half"]);
                table.add(Definition::new("seen", "text", Kind::Text), seen);
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Removes a column and those that are computed from it, also in a table's shadow copies.
fn hide(table: &mut Table, tables: &Tables, column: &String) -> Result {
    if !table.name().originals().iter().chain([table.name()]).any(|name| tables.matches(name)) {
        return Ok(());
    }
    for Definition { name, .. } in table.definitions() {
        if name == *column || table.computed_from(&name).contains(column) {
            table.remove(&name)?;
        }
    }
    Ok(())
}

/// Changes each value in a way that needs its type.
fn values(table: &mut Table) -> Result {
    let columns = table.definitions().iter().map(|d| Ok((table.require(&d.name)?, d.kind))).collect::<Result<Vec<_>>>()?;
    table.on_change(move |change| {
        for row in change.rows() {
            for &(column, kind) in &columns {
                row.set(column, changed(row, column, kind)?.unwrap_or(row.value(column)));
            }
        }
        Ok(())
    });
    Ok(())
}

fn changed(row: Row, column: Column, kind: Kind) -> Result<Option<Value>> {
    Ok(match kind {
        Kind::Int => row.get::<i64>(column)?.map(|n| (n + 1).into()),
        Kind::Uint => row.get::<u64>(column)?.map(|n| (n - 1).into()),
        Kind::Float => row.get::<f64>(column)?.map(|n| (n as f32 * 2.0).into()),
        Kind::Double => row.get::<f64>(column)?.map(|n| (n * 2.0).into()),
        Kind::Bytes => row.get::<&[u8]>(column)?.map(|bytes| [&[0xFF], bytes].concat().into()),
        Kind::Vector => row.get::<Vec<f32>>(column)?.map(|numbers| numbers[1..].to_vec().into()),
        _ => row.get::<&str>(column)?.map(|text| text.replace('1', "2").into()),
    })
}

fn edits(table: &mut Table) -> Result {
    let (note, action) = (table.require("NOTE")?, table.require("action")?);
    table.exposes();
    table.on_change(move |change| {
        count("changes", 1);
        change.latest::<&str>(action)?.unwrap_or_default().split_whitespace().try_for_each(|verb| edit(change, note, verb))
    });
    Ok(())
}

fn edit(change: &Change, note: Column, verb: &str) -> Result {
    let text = change.latest::<&str>(note)?.unwrap_or_default();
    match (verb, change.after) {
        ("drop", _) => change.discard(),
        ("route", _) => change.route(&format!("routed.{}", token(text))),
        ("copy", _) => change.copy("copied"),
        ("insert", _) => change.set_op(Op::Insert),
        ("update", _) => change.set_op(Op::Update),
        ("delete", _) => change.set_op(Op::Delete),
        ("retract", _) => change.copy_as("retracted", Op::Delete),
        ("emit", _) => change.emit("", text),
        ("binary", _) => change.emit("binary", [0xFF, 0]),
        ("set", Some(after)) => after.set(note, format!("was {}", after.value(note))),
        ("null", Some(after)) => after.set(note, None::<&str>),
        ("misfit", Some(after)) => after.set(note, 1),
        ("stray", _) => change.route("a.>"),
        ("log", _) => log(Level::Warn, text),
        ("fail", _) => return Err(text.into()),
        ("panic", _) => panic!("{text}"),
        _ => {}
    }
    Ok(())
}

fn shape(table: &mut Table) -> Result {
    table.remove("secret")?;
    table.rename("name", "length")?;
    let name = table.replace(Definition::new("name", "int", Kind::Int))?;
    table.spare(&[name]);
    table.add(Definition::new("shard", "int unsigned", Kind::Uint), 7u64);
    let initial = table.add(Definition::new("initial", "text", Kind::Text).nullable(), Value::Null);
    table.set_key(&["shard", "id"])?;
    table.on_change(move |change| {
        for row in change.rows() {
            if let Some(text) = row.get::<&str>(name)?.filter(|&text| text != "unset") {
                row.set(name, text.len() as i64);
                row.set(initial, &text[..1]);
            }
        }
        Ok(())
    });
    Ok(())
}

/// Makes a row of each word of tags, and does what `edits` does. It leaves a table that has no key without one.
fn split(table: &mut Table) -> Result {
    edits(table)?;
    let tags = table.require("tags")?;
    table.remove("tags")?;
    table.remove("action")?;
    table.remove("id")?;
    let tag = table.add(Definition::new("tag", "text", Kind::Text), Value::Null);
    let place = table.add(Definition::new("place", "int", Kind::Int), 0);
    if !table.key().is_empty() {
        table.set_key(&["shop", "tag"])?;
    }
    table.split(move |row| {
        for (word, number) in row.get::<&str>(tags)?.unwrap_or_default().split_whitespace().zip(1i64..) {
            match word {
                "fail" => return Err("a bad tag".into()),
                "unset" => row.yield_row(&[]),
                "same" => row.yield_row(&[tag.is(word)]),
                _ => row.yield_row(&[tag.is(word), place.is(number)]),
            }
        }
        Ok(())
    });
    Ok(())
}

/// Reads no column.
fn context(table: &mut Table) -> Result {
    let names: Vec<_> = table.definitions().into_iter().map(|d| d.name).collect();
    let described = format!("{}|{}|{}", table.origin(), names.join(","), table.key().join(","));
    table.on_change(move |change| {
        let txn = change.txn;
        change.emit("context", format!("{described}|{}|{}|{}|{}", change.op, txn.source, txn.id, txn.micros));
        Ok(())
    });
    Ok(())
}

fn lookup(table: &mut Table) -> Result {
    let (id, region) = (table.require("id")?, table.require("region")?);
    let added = table.add_looked_up(sluice_plugin::lookup("customer", &[]).columns.remove(1), "customer", 1, &[id, region]);
    table.on_batch(move |batch| {
        let keys: Vec<_> = batch.changes().map(|change| vec![change.latest_value(id), change.latest_value(region)]).collect();
        count("lookups", 1);
        for (change, rows) in batch.changes().zip(sluice_plugin::lookup("customer", &keys).rows) {
            change.after.ok_or("no after image")?.set(added, rows.into_iter().last().map_or(Value::Null, |mut row| row.remove(1)));
        }
        Ok(())
    });
    Ok(())
}
