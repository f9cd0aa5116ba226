//! The Rust SDK for Sluice's plugins. A plugin is a `cdylib` for `wasm32-unknown-unknown`.
//!
//! ```
//! use sluice_plugin::{Config, Plugin, Result, Table};
//!
//! struct DropSmall(i64);
//!
//! impl Plugin for DropSmall {
//!     fn configure(with: &mut Config) -> Result<Self> {
//!         with.take("least").map(Self)
//!     }
//!
//!     fn bind(&self, table: &mut Table) -> Result {
//!         let (least, total) = (self.0, table.require("total")?);
//!         table.on_change(move |change| {
//!             if change.latest::<i64>(total)?.is_some_and(|total| total < least) {
//!                 change.discard();
//!             }
//!             Ok(())
//!         });
//!         Ok(())
//!     }
//! }
//!
//! sluice_plugin::export!(DropSmall);
//! ```
//!
//! Sluice runs several copies of a plugin and may restart any of them, so memory is a cache, never
//! state. Changes are replayed after a crash, and must then give the same edits.

#![warn(missing_docs)]

mod change;
mod config;
#[doc(hidden)]
pub mod guest;
mod handler;
mod host;
mod json;
mod pattern;
mod rule;
mod subject;
mod table;
mod value;
mod view;
mod wire;

use std::fmt;

pub use change::{Batch, Change, ChangeFields, Op, Row, Txn};
pub use config::{Config, Key, Setting};
pub use host::{Level, Lookup, count, log, lookup};
pub use pattern::{Pattern, Tables};
pub use rule::{Rule, RuleKind};
pub use subject::{Subject, Template, token};
pub use table::{Column, Definition, Table};
pub use value::{FromValue, Kind, Value};
pub use view::HiddenRead;

/// Any error. Make one of text with `Err("why".into())`.
pub type Error = Box<dyn std::error::Error>;

/// What a plugin's functions return.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// A configured plugin. Name it in [`export!`].
pub trait Plugin: Sized + 'static {
    /// Declares the keys of the `with` block. Sluice shows only the values of those that are listed as public.
    const KEYS: &[Key] = &[];

    /// Reads the `with` block. A key that is not taken is refused.
    fn configure(with: &mut Config) -> Result<Self>;

    /// Is given each version of each table, perhaps more than once. It may reshape the table, and
    /// asks for its changes with [`Table::on_change`]. An error halts the instance.
    fn bind(&self, _table: &mut Table) -> Result {
        Ok(())
    }

    /// Gives the name under which a table's rows and DDL are published.
    fn rename(&self, name: Name) -> Name {
        name
    }

    /// Tells whether to publish a DDL statement. An error halts the instance.
    fn ddl(&self, _ddl: &Ddl) -> Result<bool> {
        Ok(true)
    }

    /// Keeps the text of statements that changed rows, and so their values, out of all messages.
    fn withholds_sql(&self) -> bool {
        false
    }

    /// Gives the names and patterns in the settings. A plugin that has rules and withholds SQL hides values: it must apply its rules
    /// to a table's name, its origin and their [`originals`](Name::originals), and Sluice refuses a chain through which a column that
    /// it replaces or removes gets out.
    fn rules(&self) -> Vec<Rule> {
        Vec::new()
    }
}

/// A table's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name {
    /// The database.
    pub schema: String,
    /// Empty for the database itself.
    pub table: String,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.table.as_str() {
            "" => f.write_str(&self.schema),
            table => write!(f, "{}.{table}", self.schema),
        }
    }
}

/// What one statement did to one table or database.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ddl<'a> {
    /// `create`, `alter`, `rename`, `truncate`, `drop`, or `statement` for DML logged as SQL.
    pub kind: &'a str,
    /// As earlier plugins left it; after a rename, the new name.
    pub name: Name,
    /// The name before a rename.
    pub renamed_from: Option<Name>,
    /// The name as the source knows it.
    pub origin: Name,
    /// The statement.
    pub sql: &'a str,
}

/// Makes a [`Plugin`] the one that this module holds.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        const _: () = {
            ::std::thread_local! {
                static GUEST: ::std::cell::RefCell<$crate::guest::Guest<$plugin>> = ::std::default::Default::default();
            }

            #[unsafe(no_mangle)]
            extern "C" fn sluice_abi_v1() {}

            #[unsafe(no_mangle)]
            extern "C" fn sluice_buffer(size: usize) -> *mut u8 {
                GUEST.with_borrow_mut(|guest| guest.buffer(size))
            }

            #[unsafe(no_mangle)]
            extern "C" fn sluice_settings(length: usize) -> u64 {
                GUEST.with_borrow_mut(|guest| guest.settings(length))
            }

            #[unsafe(no_mangle)]
            extern "C" fn sluice_configure(length: usize) -> u64 {
                GUEST.with_borrow_mut(|guest| guest.configure(length))
            }

            #[unsafe(no_mangle)]
            extern "C" fn sluice_bind(length: usize) -> u64 {
                GUEST.with_borrow_mut(|guest| guest.bind(length))
            }

            #[unsafe(no_mangle)]
            extern "C" fn sluice_process(length: usize) -> u64 {
                GUEST.with_borrow_mut(|guest| guest.process(length))
            }

            #[unsafe(no_mangle)]
            extern "C" fn sluice_ddl(length: usize) -> u64 {
                GUEST.with_borrow_mut(|guest| guest.ddl(length))
            }
        };
    };
}
