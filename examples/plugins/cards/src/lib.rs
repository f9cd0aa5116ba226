//! This plugin hides all but the last four digits of card numbers in the text `columns`, in every table that has them.

use sluice_plugin::{Config, Key, Plugin, Result, Table, count};

struct Cards {
    columns: Vec<String>,
}

sluice_plugin::export!(Cards);

impl Plugin for Cards {
    const KEYS: &[Key] = &[Key::Public("columns")];

    fn configure(with: &mut Config) -> Result<Self> {
        Ok(Self { columns: with.take("columns")? })
    }

    /// The statement would show the numbers again.
    fn withholds_sql(&self) -> bool {
        true
    }

    fn bind(&self, table: &mut Table) -> Result {
        let columns: Vec<_> = self.columns.iter().filter_map(|name| table.column(name)).collect();
        if columns.is_empty() {
            return Ok(());
        }
        table.on_change(move |change| {
            for row in change.rows() {
                for &column in &columns {
                    if let Some(hidden) = row.get(column)?.and_then(hide_cards) {
                        row.set(column, hidden);
                        count("values_hidden", 1);
                    }
                }
            }
            Ok(())
        });
        Ok(())
    }
}

/// Gives `None` if there is nothing to hide. A card's digits may be grouped by spaces or hyphens.
fn hide_cards(text: &str) -> Option<String> {
    let mut hidden: Option<String> = None;
    let digits: Vec<_> = text.bytes().enumerate().filter(|(_, byte)| byte.is_ascii_digit()).collect();
    for number in digits.chunk_by(|a, b| matches!(&text[a.0 + 1..b.0], "" | " " | "-")) {
        if (13..=19).contains(&number.len()) && passes_luhn(number.iter().map(|(_, digit)| u32::from(digit - b'0'))) {
            for &(at, _) in &number[..number.len() - 4] {
                hidden.get_or_insert_with(|| text.into()).replace_range(at..=at, "*");
            }
        }
    }
    hidden
}

fn passes_luhn(digits: impl DoubleEndedIterator<Item = u32>) -> bool {
    let weighted = digits.rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighted.map(|n| n / 10 + n % 10).sum::<u32>() % 10 == 0
}
