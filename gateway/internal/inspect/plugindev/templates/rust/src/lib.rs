//! This plugin writes one column in lower case, in every table that has it.

use sluice_plugin::{Config, Key, Plugin, Result, Table};

struct LowerCase {
    column: Option<String>,
}

impl Plugin for LowerCase {
    /// Sluice shows the values of public keys. Use `Key::Secret` for a password.
    const KEYS: &[Key] = &[Key::Public("column")];

    fn configure(with: &mut Config) -> Result<Self> {
        Ok(Self { column: with.take("column")? })
    }

    /// Runs for each version of each table. A table that it leaves alone costs nothing.
    fn bind(&self, table: &mut Table) -> Result {
        let Some(column) = table.column(self.column.as_deref().unwrap_or("email")) else {
            return Ok(());
        };
        table.on_change(move |change| {
            for row in change.rows() {
                if let Some(text) = row.get::<&str>(column)? {
                    row.set(column, text.to_lowercase());
                }
            }
            Ok(())
        });
        Ok(())
    }
}

sluice_plugin::export!(LowerCase);
