use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::ops::Deref;

use crate::wire::{Reader, Writer, cell};
use crate::{Column, FromValue, Result, Table, Value};

/// What happened to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// Has only an after image.
    Insert,
    /// Has both images.
    Update,
    /// Has only a before image.
    Delete,
    /// A row read by a snapshot. Has only an after image.
    Snapshot,
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["insert", "update", "delete", "snapshot"][*self as usize])
    }
}

/// The transaction that a change belongs to.
#[derive(Debug)]
#[non_exhaustive]
pub struct Txn<'a> {
    /// The commit time, in microseconds since 1970. Plugins have no other clock.
    pub micros: i64,
    /// The instance's name, or the member's in a group.
    pub source: &'a str,
    /// The GTID, or else the binlog file and offset.
    pub id: &'a str,
}

enum Edit {
    Drop = 1,
    Set,
    Route,
    Copy,
    Emit,
    Fail,
    Op,
    CopyAs,
    Row,
}

/// Changes of one operation on one table in one transaction.
pub struct Batch<'a> {
    table: &'a Table,
    op: Op,
    txn: Txn<'a>,
    count: usize,
    rows: Reader<'a>,
    edits: RefCell<Writer>,
    last_edited: Cell<usize>,
}

impl<'a> Batch<'a> {
    pub(crate) fn read(table: &'a Table, mut r: Reader<'a>, edits: Writer) -> Self {
        let op = [Op::Insert, Op::Update, Op::Delete, Op::Snapshot][usize::from(r.u8()) - 1];
        let txn = Txn { micros: r.i64(), source: r.str(), id: r.str() };
        Self { table, op, txn, count: r.u32(), rows: r, edits: edits.into(), last_edited: 0.into() }
    }

    pub(crate) fn into_edits(self) -> Writer {
        self.edits.into_inner()
    }

    /// Goes through the changes. They may be read any number of times, but must be edited in order.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = Change<'_>> {
        let mut rows = self.rows;
        (0..self.count).map(move |number| {
            let mut row = |image| Row { batch: self, number, image, data: rows.row(self.table.reads.len()) };
            let before = matches!(self.op, Op::Update | Op::Delete).then(|| row(0));
            let after = (self.op != Op::Delete).then(|| row(1));
            Change { fields: ChangeFields { op: self.op, txn: &self.txn, before, after }, batch: self, number }
        })
    }

    fn edit(&self, edit: Edit, number: usize) -> RefMut<'_, Writer> {
        assert!(self.last_edited.replace(number) <= number, "the changes of a batch must be edited in order");
        let mut edits = self.edits.borrow_mut();
        edits.u8(edit as u8).u32(number);
        edits
    }
}

/// One changed row. Read it through its [fields](ChangeFields), and edit it with its methods and [`Row::set`].
///
/// Assigning a field would edit nothing, so it does not compile:
///
/// ```compile_fail,E0594
/// fn soften(mut change: sluice_plugin::Change) {
///     change.op = sluice_plugin::Op::Update;
/// }
/// ```
pub struct Change<'a> {
    fields: ChangeFields<'a>,
    batch: &'a Batch<'a>,
    number: usize,
}

/// A [`Change`] as it arrived.
#[non_exhaustive]
pub struct ChangeFields<'a> {
    /// What happened.
    pub op: Op,
    /// Its transaction.
    pub txn: &'a Txn<'a>,
    /// The row before an update or a delete.
    pub before: Option<Row<'a>>,
    /// The row after anything but a delete.
    pub after: Option<Row<'a>>,
}

impl<'a> Deref for Change<'a> {
    type Target = ChangeFields<'a>;

    fn deref(&self) -> &Self::Target {
        &self.fields
    }
}

impl<'a> Change<'a> {
    /// The images that exist: before, then after.
    pub fn rows(&self) -> impl Iterator<Item = Row<'a>> + use<'a> {
        self.before.into_iter().chain(self.after)
    }

    /// A column's value after the change or, where that is absent, before it.
    pub fn latest_value(&self, column: Column) -> Value<'a> {
        let mut values = self.after.iter().chain(&self.before).map(|row| row.value(column));
        values.find(|value| *value != Value::Absent).unwrap_or(Value::Absent)
    }

    /// Reads [`latest_value`](Self::latest_value) as [`Row::get`] does.
    pub fn latest<T: FromValue<'a>>(&self, column: Column) -> Result<Option<T>> {
        convert(self.batch.table, column, self.latest_value(column))
    }

    /// Leaves the change out. Its copies and emitted messages still go.
    pub fn discard(&self) {
        self.batch.edit(Edit::Drop, self.number);
    }

    /// Publishes the change as an insert, an update or a delete. An image that the new operation needs
    /// and the change lacks is a copy of the other. The fields still read as they arrived.
    /// A snapshot's row stays one, but a delete leaves it out.
    pub fn set_op(&self, op: Op) {
        self.batch.edit(Edit::Op, self.number).u8(op as u8 + 1);
    }

    /// Sends the change to a subject in place of its table's. The subject follows the output's
    /// prefix; pass values through [`token`](crate::token) to make them part of it.
    pub fn route(&self, subject: &str) {
        self.batch.edit(Edit::Route, self.number).bytes(subject);
    }

    /// Sends the change, with all that is set in it, to one more subject.
    pub fn copy(&self, subject: &str) {
        self.batch.edit(Edit::Copy, self.number).bytes(subject);
    }

    /// Is [`copy`](Self::copy) with another operation for the copy alone, as by [`set_op`](Self::set_op).
    pub fn copy_as(&self, subject: &str, op: Op) {
        self.batch.edit(Edit::CopyAs, self.number).bytes(subject).u8(op as u8 + 1);
    }

    /// Publishes a message as it is. The empty subject is the change's own.
    pub fn emit(&self, subject: &str, message: impl AsRef<[u8]>) {
        self.batch.edit(Edit::Emit, self.number).bytes(subject).bytes(message);
    }

    /// Cancels the change's other edits and applies `on_error` to it. Keep row data out of the reason.
    pub fn fail(&self, reason: impl fmt::Display) {
        self.batch.edit(Edit::Fail, self.number).bytes(reason.to_string());
    }
}

/// One image of a change. Reading gives the value that arrived, even after it is set.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    batch: &'a Batch<'a>,
    number: usize,
    image: u8,
    data: &'a [u8],
}

impl<'a> Row<'a> {
    /// A column's value, whatever its type.
    pub fn value(&self, column: Column) -> Value<'a> {
        let table = self.batch.table;
        let slot = &table.slots[column.0];
        slot.read.map_or(Value::Absent, |index| cell(self.data, table.reads.len(), index, slot.arrived.kind))
    }

    /// A column's value as a `T`, or `None` if it is NULL or absent. It is an error if `T` cannot hold it.
    pub fn get<T: FromValue<'a>>(&self, column: Column) -> Result<Option<T>> {
        convert(self.batch.table, column, self.value(column))
    }

    /// Gives a column a new value. One of another kind fails the change.
    pub fn set<'v>(&self, column: Column, value: impl Into<Value<'v>>) {
        let (slot, value) = (&self.batch.table.slots[column.0], value.into());
        let Some(out) = slot.out else { return };
        if value.fits(slot.published.kind) {
            self.batch.edit(Edit::Set, self.number).u8(self.image).u32(out).value(&value);
        } else {
            self.batch.edit(Edit::Fail, self.number).bytes(slot.misfit());
        }
    }

    /// Lists one of the rows that this image [splits](Table::split) into: the image with all that is set in it, and then these values.
    pub fn yield_row(&self, values: &[(Column, Value)]) {
        let slots = &self.batch.table.slots;
        let kept = || values.iter().filter_map(|(column, value)| Some((&slots[column.0], slots[column.0].out?, value)));
        if let Some((slot, ..)) = kept().find(|(slot, _, value)| !value.fits(slot.published.kind)) {
            self.batch.edit(Edit::Fail, self.number).bytes(slot.misfit());
            return;
        }
        let mut edits = self.batch.edit(Edit::Row, self.number);
        edits.u8(self.image).u32(kept().count());
        for (_, out, value) in kept() {
            edits.u32(out).value(value);
        }
    }
}

fn convert<'a, T: FromValue<'a>>(table: &Table, column: Column, value: Value<'a>) -> Result<Option<T>> {
    if !value.is_present() {
        return Ok(None);
    }
    T::from_value(value).map(Some).ok_or_else(|| {
        let column = &table.slots[column.0].arrived;
        format!("column {} is {}, and its value cannot be read as {}", column.name, column.sql_type, std::any::type_name::<T>()).into()
    })
}
