//! Turns Sluice's requests into calls to a [`Plugin`]. Only [`export!`](crate::export) uses it.

use std::mem;

use crate::wire::{Reader, Writer};
use crate::{Batch, Config, Ddl, Key, Name, Plugin, Result, Table, host};

const OK: u8 = 0;
const ERROR: u8 = 1;

pub struct Guest<P> {
    request: Vec<u8>,
    reply: Writer,
    state: State<P>,
}

struct State<P> {
    plugin: Option<P>,
    /// By binding, from 1.
    tables: Vec<Table>,
}

impl<P> Default for Guest<P> {
    fn default() -> Self {
        Self { request: Vec::new(), reply: Writer::default(), state: State { plugin: None, tables: Vec::new() } }
    }
}

impl<P: Plugin> Guest<P> {
    pub fn buffer(&mut self, size: usize) -> *mut u8 {
        self.request = Vec::new(); // freed first, so that its memory can be used again
        self.request = vec![0; size];
        self.request.as_mut_ptr()
    }

    pub fn settings(&mut self, length: usize) -> u64 {
        self.answer(length, |_, _, w| {
            w.u32(P::KEYS.len());
            for key in P::KEYS {
                match key {
                    Key::Public(name) => w.bytes(name).u8(0),
                    Key::Secret(name) => w.bytes(name).u8(1),
                };
            }
            Ok(())
        })
    }

    pub fn configure(&mut self, length: usize) -> u64 {
        std::panic::set_hook(Box::new(|panic| host::print_error(&panic.to_string())));
        self.answer(length, State::configure)
    }

    pub fn bind(&mut self, length: usize) -> u64 {
        self.answer(length, State::bind)
    }

    pub fn process(&mut self, length: usize) -> u64 {
        self.answer(length, State::process)
    }

    pub fn ddl(&mut self, length: usize) -> u64 {
        self.answer(length, State::ddl)
    }

    fn answer(&mut self, length: usize, call: impl FnOnce(&mut State<P>, Reader, &mut Writer) -> Result) -> u64 {
        let reply = &mut self.reply;
        reply.0.clear();
        if let Err(error) = call(&mut self.state, Reader(&self.request[..length]), reply.u8(OK)) {
            reply.0.clear();
            reply.u8(ERROR).raw(error.to_string().as_bytes());
        }
        ((reply.0.as_ptr() as u64) << 32) | reply.0.len() as u64
    }
}

impl<P: Plugin> State<P> {
    fn plugin(&self) -> &P {
        self.plugin.as_ref().expect("Sluice configures a plugin first")
    }

    fn configure(&mut self, mut r: Reader, w: &mut Writer) -> Result {
        let (_name, with) = (r.str(), r.str());
        let plugin = Config::parse(with)?.read(P::configure)?;
        let rules = plugin.rules();
        w.u8(u8::from(plugin.withholds_sql()) | u8::from(!rules.is_empty()) << 1);
        if !rules.is_empty() {
            w.u32(rules.len());
            rules.iter().for_each(|rule| rule.write(w));
        }
        self.plugin = Some(plugin);
        Ok(())
    }

    fn bind(&mut self, mut r: Reader, w: &mut Writer) -> Result {
        let binding = r.u32();
        let mut table = Table::read(&mut r);
        self.plugin().bind(&mut table)?;
        table.write_plan(w, &self.plugin().rename(table.name().clone()))?;
        if binding != 0 {
            self.tables.truncate(binding - 1);
            self.tables.push(table);
        }
        Ok(())
    }

    fn process(&mut self, mut r: Reader, w: &mut Writer) -> Result {
        let table = &mut self.tables[r.u32() - 1];
        let mut handler = mem::take(&mut table.handler);
        let batch = Batch::read(table, r, mem::take(w));
        let result = handler.run(&batch);
        *w = batch.into_edits();
        table.handler = handler;
        result
    }

    fn ddl(&mut self, mut r: Reader, w: &mut Writer) -> Result {
        let ddl = Ddl {
            kind: r.str(),
            name: r.name(),
            renamed_from: Some(r.name()).filter(|name| *name != Name::default()),
            origin: r.name(),
            sql: r.str(),
        };
        let plugin = self.plugin();
        w.u8(plugin.ddl(&ddl)?.into());
        for name in [Some(ddl.name), ddl.renamed_from] {
            w.name(&name.filter(|name| *name != Name::default()).map(|name| plugin.rename(name)).unwrap_or_default());
        }
        Ok(())
    }
}
