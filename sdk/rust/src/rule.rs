use crate::wire::Writer;
use crate::{Name, Tables};

/// What Sluice does about a [`Rule`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RuleKind {
    /// Refused unless it matches something in a source, or once did.
    #[default]
    Required,
    /// May match nothing.
    Optional,
    /// May match nothing, unless a real name is one letter away from it.
    Choice,
    /// Lets the columns that it matches be published, although they come from hidden ones.
    Reveal,
}

/// A part of a plugin's settings that names tables, and perhaps columns of them.
///
/// Sluice checks it against the sources before any row flows, so that a typo in a name does not go unnoticed.
#[derive(Clone, Debug, Default)]
pub struct Rule {
    /// The rule as the user wrote it.
    pub text: String,
    /// What Sluice does about it.
    pub kind: RuleKind,
    /// The tables that it is about.
    pub tables: Tables,
    /// An RE2 pattern. It is empty in a rule about tables alone.
    pub column: String,
    /// The plugin replaces or drops the columns that the rule matches.
    pub hides: bool,
    /// It hides only a part of each value. Sluice then refuses such a column if it may hold a hidden one's values.
    pub in_part: bool,
    /// Refuses a selected table that has no such column, unless that was dropped from it.
    pub in_each_table: bool,
}

impl Rule {
    pub(crate) fn write(&self, w: &mut Writer) {
        let flags = u8::from(self.hides) | u8::from(self.in_each_table) << 1 | u8::from(self.in_part) << 2;
        w.bytes(&self.text).u8(self.kind as u8).u8(flags).u32(self.tables.0.len());
        self.tables.0.iter().fold(w, |w, pattern| w.bytes(&pattern.0)).bytes(&self.column);
    }
}

impl Name {
    /// The tables that this may be a shadow copy of. gh-ost copies `t` to `_t_gho`, and retires it as `_t_del` or
    /// `_t_20261225100000_del`. pt-online-schema-change uses `_t_new` and `_t_old`, with more underscores in front if those are taken.
    pub fn originals(&self) -> Vec<Name> {
        let is_stamp = |text: &str| text.len() == "20261225100000".len() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (stem, ending) = self.table.rsplit_once('_').unwrap_or_default();
        let stem = match ending.to_lowercase().as_str() {
            "del" => stem.rsplit_once('_').filter(|(rest, stamp)| is_stamp(stamp) && rest.len() > 1).map_or(stem, |(rest, _)| rest),
            "gho" | "new" | "old" => stem,
            _ => "",
        };
        let shorter = std::iter::successors(Some(stem), |stem| stem.strip_prefix('_').filter(|rest| !rest.is_empty()));
        shorter.skip(1).map(|table| Name { schema: self.schema.clone(), table: table.into() }).collect()
    }
}
