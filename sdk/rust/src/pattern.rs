use crate::host::match_name;
use crate::{Config, Name, Result, Setting};

/// An RE2 expression that must match a whole name, in any letter case, as in an instance's `tables`.
///
/// Sluice compiles it for each match, so use it in `bind` and not for each row.
#[derive(Clone, Debug)]
pub struct Pattern(pub(crate) String);

impl Pattern {
    /// Checks a pattern.
    pub fn new(source: &str) -> Result<Self> {
        match_name(source, "").map(|_| Self(source.into())).ok_or_else(|| format!("the pattern {source} is not valid RE2").into())
    }

    /// Tells whether the pattern matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        match_name(&self.0, name) == Some(true)
    }
}

impl Setting for Pattern {
    fn from_config(config: Config) -> Result<Self> {
        Self::new(&String::from_config(config)?)
    }
}

/// Selects tables by patterns for `schema.table`. As a setting it is one pattern or a list. Left out, it selects every table.
#[derive(Clone, Debug, Default)]
pub struct Tables(pub(crate) Vec<Pattern>);

impl Tables {
    /// Tells whether `name` is a selected table. A database never is.
    pub fn matches(&self, name: &Name) -> bool {
        let full = name.to_string();
        !name.table.is_empty() && (self.0.is_empty() || self.0.iter().any(|pattern| pattern.matches(&full)))
    }
}

impl Setting for Tables {
    fn from_config(config: Config) -> Result<Self> {
        if config.is_text() {
            return Ok(Self(vec![Pattern::from_config(config)?]));
        }
        Ok(Self(Option::from_config(config)?.unwrap_or_default()))
    }
}
