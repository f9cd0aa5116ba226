use crate::handler::Handler;
use crate::wire::{Reader, Writer};
use crate::{Batch, Change, HiddenRead, Kind, Name, Result, Row, Value};

const PROCESS: u8 = 1;
const SHAPE: u8 = 2;
const EXPOSES: u8 = 4;
const SPARES: u8 = 8;
const SPLITS: u8 = 16;

/// A column's name and type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// The column's name.
    pub name: String,
    /// As MySQL spells it, such as `varchar(40)`.
    pub sql_type: String,
    /// The family of `sql_type`.
    pub kind: Kind,
    /// Whether it may be NULL.
    pub nullable: bool,
}

impl Definition {
    /// Describes a column that is not nullable.
    pub fn new(name: &str, sql_type: &str, kind: Kind) -> Self {
        Self { name: name.into(), sql_type: sql_type.into(), kind, nullable: false }
    }

    /// Lets the column be NULL.
    pub fn nullable(self) -> Self {
        Self { nullable: true, ..self }
    }
}

/// A handle for reading and setting a column in the rows of the [`Table`] that gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub(crate) usize);

impl Column {
    /// Gives the column a value in one row, for [`Row::yield_row`].
    pub fn is<'v>(self, value: impl Into<Value<'v>>) -> (Self, Value<'v>) {
        (self, value.into())
    }
}

enum Source {
    Carried,
    Replaced,
    Added(Value<'static>),
    LookedUp { lookup: String, index: usize, parameters: Vec<usize> },
}

pub(crate) struct Slot {
    pub arrived: Definition,
    pub published: Definition,
    source: Source,
    /// Its place in the rows sent, if it was asked for.
    pub read: Option<usize>,
    /// Its place in the output, unless it was dropped.
    pub out: Option<usize>,
}

impl Slot {
    fn new(definition: Definition, source: Source) -> Self {
        Self { arrived: definition.clone(), published: definition, source, read: None, out: Some(0) }
    }
}

/// One version of a table, as earlier plugins left it.
///
/// Its methods find columns in any letter case, by the names that they had when `bind` began.
pub struct Table {
    name: Name,
    origin: Name,
    pub(crate) slots: Vec<Slot>,
    key: Vec<usize>,
    /// Columns, each with those that it is computed from.
    computed: Vec<(usize, Vec<usize>)>,
    hidden: Vec<(usize, HiddenRead)>,
    pub(crate) reads: Vec<usize>,
    spare: Vec<usize>,
    flags: u8,
    pub(crate) handler: Handler,
}

impl Table {
    pub(crate) fn read(r: &mut Reader) -> Self {
        let (origin, name) = (r.name(), r.name());
        let slots = r.list(|r| Slot::new(r.column(), Source::Carried));
        let key = r.list(Reader::u32);
        let computed = r.list(|r| (r.u32(), r.list(Reader::u32)));
        let hidden = HiddenRead::read_all(r);
        Self { name, origin, slots, key, computed, hidden, reads: Vec::new(), spare: Vec::new(), flags: 0, handler: Handler::default() }
    }

    /// The table's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The table's name at the source.
    pub fn origin(&self) -> &Name {
        &self.origin
    }

    /// Lists the columns without asking for their values.
    pub fn definitions(&self) -> Vec<Definition> {
        self.slots.iter().map(|slot| slot.arrived.clone()).collect()
    }

    /// Names the columns of the key, if there is one.
    pub fn key(&self) -> Vec<String> {
        self.key.iter().map(|&index| self.slots[index].arrived.name.clone()).collect()
    }

    /// Names the columns from which the source or an earlier plugin may compute a column, also by way of others.
    /// It names none for a column that a rule of the kind [`Reveal`](crate::RuleKind::Reveal) matches.
    pub fn computed_from(&self, name: &str) -> Vec<String> {
        let name_of = |index: &usize| self.slots[*index].arrived.name.clone();
        let found = self.computed.iter().filter(|(column, _)| same_name(&name_of(column), name));
        found.flat_map(|(_, sources)| sources).map(name_of).collect()
    }

    /// Lists the columns that a view's column reads and that this plugin hides in their own tables.
    /// Sluice refuses a plan that neither replaces nor drops such a column.
    pub fn hidden_reads(&self, name: &str) -> Vec<HiddenRead> {
        let found = self.hidden.iter().filter(|(column, _)| same_name(&self.slots[*column].arrived.name, name));
        found.map(|(_, read)| read.clone()).collect()
    }

    /// Asks for a column's values, if the table has it. Only columns asked for are sent to the plugin.
    pub fn column(&mut self, name: &str) -> Option<Column> {
        self.require(name).ok()
    }

    /// Asks for the values of a column that must exist.
    pub fn require(&mut self, name: &str) -> Result<Column> {
        let index = self.find(name)?;
        let slot = &mut self.slots[index];
        if slot.read.is_none() && matches!(slot.source, Source::Carried | Source::Replaced) {
            slot.read = Some(self.reads.len());
            self.reads.push(index);
        }
        self.spare.retain(|&other| other != index);
        Ok(Column(index))
    }

    /// Declares that the plugin can do without these columns: it does the right thing where one is absent, and never makes an insert
    /// of an update because one changed. Sluice then need not store them for cascades. Asking for a column again takes that back.
    pub fn spare(&mut self, columns: &[Column]) {
        self.spare.extend(columns.iter().map(|column| column.0).filter(|&index| self.slots[index].read.is_some()));
    }

    fn find(&self, name: &str) -> Result<usize> {
        let found = self.slots.iter().position(|slot| same_name(&slot.arrived.name, name));
        found.ok_or_else(|| format!("there is no column {name}").into())
    }

    /// Asks for the table's changes. An error fails that change alone, as `on_error` says.
    pub fn on_change(&mut self, handle: impl FnMut(&Change) -> Result + 'static) {
        self.flags |= PROCESS;
        self.handler.change = Some(Box::new(handle));
        self.handler.batch = None;
    }

    /// Publishes, in place of each row, the rows that `split` [yields](Row::yield_row) for it. It is called for each image of a
    /// change, after [`on_change`](Self::on_change). Of an update, Sluice publishes the difference between the rows of the two
    /// images, so those must depend on the image alone.
    ///
    /// The table needs a key that no two rows share, also if they come from different rows of the source.
    pub fn split(&mut self, split: impl FnMut(Row) -> Result + 'static) {
        self.flags |= PROCESS | SPLITS;
        self.handler.split = Some(Box::new(split));
    }

    /// Asks for the changes a batch at a time, so that one [`lookup`](crate::lookup) can serve them all.
    /// After an error Sluice gives them again one by one, to find those at fault.
    pub fn on_batch(&mut self, handle: impl FnMut(&Batch) -> Result + 'static) {
        self.flags |= PROCESS;
        self.handler.batch = Some(Box::new(handle));
    }

    /// Declares that the values read go into subjects or emitted messages, where no later plugin
    /// can hide them. Sluice then refuses a chain that masks them afterwards.
    pub fn exposes(&mut self) {
        self.flags |= EXPOSES;
    }

    fn reshape(&mut self, name: &str) -> Result<&mut Slot> {
        let index = self.find(name)?;
        self.flags |= SHAPE;
        Ok(&mut self.slots[index])
    }

    /// Leaves a column out. Removing part of the key leaves the table with none.
    pub fn remove(&mut self, name: &str) -> Result {
        self.reshape(name)?.out = None;
        Ok(())
    }

    /// Publishes a column under another name.
    pub fn rename(&mut self, name: &str, to: &str) -> Result {
        self.reshape(name)?.published.name = to.into();
        Ok(())
    }

    /// Publishes a column as another type. NULL stays NULL, and a change fails unless every other
    /// value is set, so an original value cannot slip through.
    pub fn replace(&mut self, with: Definition) -> Result<Column> {
        let slot = self.reshape(&with.name)?;
        if let Source::Carried = slot.source {
            slot.source = Source::Replaced;
        }
        slot.published.sql_type = with.sql_type;
        slot.published.kind = with.kind;
        slot.published.nullable |= with.nullable;
        self.require(&with.name)
    }

    /// Appends a column, which holds `initial` wherever it is not set.
    pub fn add<'v>(&mut self, column: Definition, initial: impl Into<Value<'v>>) -> Column {
        self.flags |= SHAPE;
        self.slots.push(Slot::new(column, Source::Added(initial.into().into_owned())));
        Column(self.slots.len() - 1)
    }

    /// Appends a column that is set from column number `index` of a lookup, and is absent wherever it is not.
    /// `parameters` fill the query's `?` marks.
    ///
    /// This is a promise that the lookup's values go only into columns added in this way, so that Sluice can follow them.
    /// It lets a later plugin mask what would otherwise be refused.
    pub fn add_looked_up(&mut self, column: Definition, lookup: &str, index: usize, parameters: &[Column]) -> Column {
        let added = self.add(column, Value::Absent);
        self.slots[added.0].source =
            Source::LookedUp { lookup: lookup.into(), index, parameters: parameters.iter().map(|p| p.0).collect() };
        added
    }

    /// Makes these columns the key.
    pub fn set_key(&mut self, names: &[impl AsRef<str>]) -> Result {
        self.key = names.iter().map(|name| self.find(name.as_ref())).collect::<Result<_>>()?;
        self.flags |= SHAPE;
        Ok(())
    }

    pub(crate) fn write_plan(&mut self, w: &mut Writer, name: &Name) -> Result {
        self.handler.check()?;
        if *name != self.name {
            self.flags |= SHAPE;
        }
        let mut kept = 0;
        for out in self.slots.iter_mut().filter_map(|slot| slot.out.as_mut()) {
            *out = kept;
            kept += 1;
        }
        if self.spare.is_empty() {
            w.u8(self.flags).indexes(&self.reads);
        } else {
            w.u8(self.flags | SPARES).indexes(&self.reads).indexes(&self.spare);
        }
        if self.flags & SHAPE == 0 {
            return Ok(());
        }
        w.name(name).u32(kept);
        for (index, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.out.is_some()) {
            w.column(&slot.published);
            match &slot.source {
                Source::Carried => w.u8(0).u32(index),
                Source::Replaced => w.u8(1).u32(index),
                Source::Added(initial) if initial.fits(slot.published.kind) => w.u8(2).value(initial),
                Source::LookedUp { lookup, index, parameters } => w.u8(3).bytes(lookup).u32(*index).indexes(parameters),
                Source::Added(_) => return Err(slot.misfit().into()),
            };
        }
        let key: Option<Vec<_>> = self.key.iter().map(|&index| self.slots[index].out).collect();
        w.indexes(&key.unwrap_or_default());
        Ok(())
    }
}

impl Slot {
    pub fn misfit(&self) -> String {
        format!("column {} is {}, and was set to another kind of value", self.arrived.name, self.published.sql_type)
    }
}

pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
