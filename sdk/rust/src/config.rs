use std::collections::BTreeMap;

use crate::json::{self, Json};
use crate::table::same_name;
use crate::{Error, Result};

/// A key of the `with` block, in [`Plugin::KEYS`](crate::Plugin::KEYS).
#[derive(Clone, Copy, Debug)]
pub enum Key {
    /// Sluice may show its value.
    Public(&'static str),
    /// Sluice shows `***` in place of its value.
    Secret(&'static str),
}

/// The `with` block, or a value inside it.
pub struct Config {
    path: String,
    json: Json,
}

impl Config {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let json = json::parse(text).ok_or("with: it is nested more than 128 deep")?;
        Ok(Self { path: "with".into(), json })
    }

    /// Takes a key, in any letter case. Ask for an `Option` if it may be left out.
    pub fn take<T: Setting>(&mut self, key: &str) -> Result<T> {
        let Json::Mapping(entries) = &mut self.json else { return Err(self.expected("a mapping")) };
        let found = entries.iter().position(|(name, _)| same_name(name, key));
        let json = found.map_or(Json::Null, |index| entries.remove(index).1);
        T::from_config(Self { path: format!("{}.{key}", self.path), json })
    }

    /// Reads a mapping with `reader`, and refuses the keys that it did not take.
    pub fn read<T>(mut self, reader: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let value = reader(&mut self)?;
        match &self.json {
            Json::Mapping(left) if !left.is_empty() => Err(format!("{}: unknown key {:?}", self.path, left[0].0).into()),
            _ => Ok(value),
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.json, Json::Text(_))
    }

    fn expected(&self, what: &str) -> Error {
        let found = match self.json {
            Json::Null => "nothing",
            Json::Bool(_) => "true or false",
            Json::Number(_) => "a number",
            Json::Text(_) => "text",
            Json::List(_) => "a list",
            Json::Mapping(_) => "a mapping",
        };
        format!("{}: expected {what}, found {found}", self.path).into()
    }
}

/// A type that [`Config::take`] can give. For a struct of your own, implement it with [`Config::read`].
pub trait Setting: Sized {
    /// Converts one value of the `with` block.
    fn from_config(config: Config) -> Result<Self>;
}

impl Setting for String {
    fn from_config(config: Config) -> Result<Self> {
        let Json::Text(text) = config.json else { return Err(config.expected("text")) };
        Ok(text)
    }
}

impl Setting for bool {
    fn from_config(config: Config) -> Result<Self> {
        let Json::Bool(flag) = config.json else { return Err(config.expected("true or false")) };
        Ok(flag)
    }
}

macro_rules! number_setting {
    ($($number:ty),*) => {$(
        impl Setting for $number {
            fn from_config(config: Config) -> Result<Self> {
                let Json::Number(digits) = &config.json else { return Err(config.expected("a number")) };
                digits.parse().map_err(|_| format!("{}: the number does not fit {}", config.path, stringify!($number)).into())
            }
        }
    )*};
}

number_setting!(i32, i64, u32, u64, usize, f64);

impl<T: Setting> Setting for Option<T> {
    fn from_config(config: Config) -> Result<Self> {
        if let Json::Null = config.json { Ok(None) } else { T::from_config(config).map(Some) }
    }
}

impl<T: Setting> Setting for Vec<T> {
    fn from_config(config: Config) -> Result<Self> {
        let Json::List(items) = config.json else { return Err(config.expected("a list")) };
        let item = |(index, json)| T::from_config(Config { path: format!("{}[{index}]", config.path), json });
        items.into_iter().enumerate().map(item).collect()
    }
}

impl<T: Setting> Setting for BTreeMap<String, T> {
    fn from_config(config: Config) -> Result<Self> {
        let Json::Mapping(entries) = config.json else { return Err(config.expected("a mapping")) };
        let entry = |(key, json)| T::from_config(Config { path: format!("{}.{key}", config.path), json }).map(|value| (key, value));
        entries.into_iter().map(entry).collect()
    }
}
