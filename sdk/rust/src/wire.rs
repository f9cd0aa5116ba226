//! The ABI's encoding. What Sluice sends is well formed, so reading panics where it is not.

use crate::{Definition, Kind, Name, Value};

const NULL: u32 = 1 << 31;
const ABSENT: u32 = 1 << 30;
const OFFSET: u32 = ABSENT - 1;

#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, size: usize) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(size);
        self.0 = rest;
        taken
    }

    pub fn u8(&mut self) -> u8 {
        self.take(1)[0]
    }

    pub fn u32(&mut self) -> usize {
        u32::from_le_bytes(array(self.take(4))) as usize
    }

    pub fn i64(&mut self) -> i64 {
        i64::from_le_bytes(array(self.take(8)))
    }

    pub fn str(&mut self) -> &'a str {
        let size = self.u32();
        text(self.take(size))
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.u32()).map(|_| item(self)).collect()
    }

    pub fn name(&mut self) -> Name {
        Name { schema: self.str().into(), table: self.str().into() }
    }

    pub fn column(&mut self) -> Definition {
        Definition { name: self.str().into(), sql_type: self.str().into(), kind: Kind::from_wire(self.u8()), nullable: self.u8() != 0 }
    }

    pub fn row(&mut self, width: usize) -> &'a [u8] {
        let size = width.checked_sub(1).map_or(0, |last| word(self.0, last) & OFFSET);
        self.take(size as usize)
    }
}

pub fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().expect("a number has its full size")
}

pub fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).expect("text is UTF-8")
}

fn word(row: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(array(&row[4 * index..][..4]))
}

/// Reads one column of a row that has `width` of them.
pub fn cell(row: &[u8], width: usize, index: usize, kind: Kind) -> Value<'_> {
    let start = index.checked_sub(1).map_or(4 * width, |previous| (word(row, previous) & OFFSET) as usize);
    match word(row, index) {
        end if end & NULL != 0 => Value::Null,
        end if end & ABSENT != 0 => Value::Absent,
        end => Value::decode(kind, &row[start..end as usize]),
    }
}

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn u8(&mut self, n: u8) -> &mut Self {
        self.0.push(n);
        self
    }

    pub fn u32(&mut self, n: usize) -> &mut Self {
        self.raw(&(n as u32).to_le_bytes())
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.u32(bytes.as_ref().len()).raw(bytes.as_ref())
    }

    pub fn indexes(&mut self, indexes: &[usize]) -> &mut Self {
        self.u32(indexes.len());
        indexes.iter().fold(self, |w, &index| w.u32(index))
    }

    pub fn name(&mut self, name: &Name) -> &mut Self {
        self.bytes(&name.schema).bytes(&name.table)
    }

    pub fn column(&mut self, column: &Definition) -> &mut Self {
        self.bytes(&column.name).bytes(&column.sql_type).u8(column.kind as u8).u8(column.nullable.into())
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Null => self.u8(1),
            Value::Absent => self.u8(2),
            Value::Int(n) => self.u8(0).bytes(n.to_le_bytes()),
            Value::Uint(n) => self.u8(0).bytes(n.to_le_bytes()),
            Value::Float(n) => self.u8(0).bytes(n.to_le_bytes()),
            Value::Double(n) => self.u8(0).bytes(n.to_le_bytes()),
            Value::Text(text) => self.u8(0).bytes(text.as_bytes()),
            Value::Bytes(bytes) => self.u8(0).bytes(bytes),
            Value::Vector(numbers) => numbers.iter().fold(self.u8(0).u32(4 * numbers.len()), |w, n| w.raw(&n.to_le_bytes())),
        }
    }
}
