//! This plugin does in Rust what the bench asks of `mask`: it redacts the column `pad`.

use sluice_plugin::{Config, Plugin, Result, Table};

struct Redact;

sluice_plugin::export!(Redact);

impl Plugin for Redact {
    fn configure(_: &mut Config) -> Result<Self> {
        Ok(Self)
    }

    fn bind(&self, table: &mut Table) -> Result {
        if let Some(pad) = table.column("pad") {
            table.on_change(move |change| {
                change.rows().for_each(|row| row.set(pad, "***"));
                Ok(())
            });
        }
        Ok(())
    }
}
