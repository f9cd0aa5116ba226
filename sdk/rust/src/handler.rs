use crate::{Batch, Change, Result, Row};

type Callback<F> = Option<Box<F>>;

/// What a plugin asked to be done with a table's changes.
#[derive(Default)]
pub(crate) struct Handler {
    /// Takes the place of the other two.
    pub batch: Callback<dyn FnMut(&Batch) -> Result>,
    pub change: Callback<dyn FnMut(&Change) -> Result>,
    pub split: Callback<dyn FnMut(Row) -> Result>,
}

impl Handler {
    pub fn check(&self) -> Result {
        if self.batch.is_some() && self.split.is_some() {
            return Err("it calls both split and on_batch: use on_change beside split".into());
        }
        Ok(())
    }

    pub fn run(&mut self, batch: &Batch) -> Result {
        if let Some(handle) = &mut self.batch {
            return handle(batch);
        }
        for change in batch.changes() {
            if let Err(error) = self.run_one(&change) {
                change.fail(error);
            }
        }
        Ok(())
    }

    fn run_one(&mut self, change: &Change) -> Result {
        if let Some(handle) = &mut self.change {
            handle(change)?;
        }
        self.split.as_mut().map_or(Ok(()), |split| change.rows().try_for_each(split))
    }
}
