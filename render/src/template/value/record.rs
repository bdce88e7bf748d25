//! Go's structs.

use std::cell::OnceCell;

use super::{Value, Watch};
use crate::template::error::Result;
use crate::template::heap::Heap;

type Maker<'a> = &'a dyn Fn() -> Result<Vec<Field<'a>>>;

pub(crate) struct Record<'a> {
    /// The type's name. A pointer's starts with `*`.
    pub name: &'static str,
    pub watch: Option<&'a Watch>,
    heap: &'a Heap,
    make: Option<Maker<'a>>,
    fields: OnceCell<&'a [Field<'a>]>,
}

/// A field, or a method without arguments.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub name: &'static str,
    /// Its name in JSON. A method has none.
    pub json: Option<&'static str>,
    pub value: Value<'a>,
}

impl<'a> Field<'a> {
    pub fn new(name: &'static str, value: Value<'a>) -> Self {
        Self {
            name,
            json: Some(name),
            value,
        }
    }

    pub fn method(name: &'static str, value: Value<'a>) -> Self {
        Self {
            name,
            json: None,
            value,
        }
    }
}

impl<'a> Record<'a> {
    pub fn new(heap: &'a Heap, name: &'static str, fields: &[Field<'a>]) -> Self {
        let fields = OnceCell::from(heap.slice(fields.len(), |at| fields[at]));
        Self {
            name,
            watch: None,
            heap,
            make: None,
            fields,
        }
    }

    /// A record whose fields are worked out only if they are read.
    pub fn lazy(
        heap: &'a Heap,
        name: &'static str,
        make: impl Fn() -> Result<Vec<Field<'a>>> + Copy + 'a,
    ) -> Self {
        let make: Maker<'a> = heap.put(make);
        Self {
            name,
            watch: None,
            heap,
            make: Some(make),
            fields: OnceCell::new(),
        }
    }

    /// What its `String` method returns, if it has one.
    pub fn text(&self) -> Option<&'a [u8]> {
        let method = self
            .fields
            .get()?
            .iter()
            .find(|field| field.name == "String");
        method.map(|method| method.value.bytes())
    }

    pub fn into_value(self) -> Value<'a> {
        Value::Record(self.heap.put(self))
    }

    /// The fields, without telling the watch.
    pub fn peek(&self) -> Result<&'a [Field<'a>]> {
        if let Some(fields) = self.fields.get() {
            return Ok(fields);
        }
        let made = self.make.map_or(Ok(Vec::new()), |make| make())?;
        Ok(self
            .fields
            .get_or_init(|| self.heap.slice(made.len(), |at| made[at])))
    }

    pub fn fields(&self) -> Result<&'a [Field<'a>]> {
        if let Some(watch) = self.watch {
            watch.see_all();
        }
        self.peek()
    }

    pub fn get(&self, name: &[u8]) -> Result<Option<Value<'a>>> {
        if let Some(watch) = self.watch {
            watch.see(name);
        }
        let field = self
            .peek()?
            .iter()
            .find(|field| field.name.as_bytes() == name);
        Ok(field.map(|field| field.value))
    }
}
