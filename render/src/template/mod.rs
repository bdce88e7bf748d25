//! Go's `text/template` language, with Sprig's and Helm's functions.
//!
//! A run is a pure function of the template, its data and an [`Entropy`].
//!
//! ```
//! use fleetlab_render::template::{Entropy, Options, Template};
//!
//! let options = Options { delimiters: ("${", "}"), ..Options::default() };
//! let template = Template::parse("values", "zone: ${ .zone | upper | quote }", options)?;
//! let output = template.execute(&serde_json::json!({"zone": "eu"}), &Entropy::default())?;
//! assert_eq!(output.text, r#"zone: "EU""#);
//! # Ok::<(), fleetlab_render::template::Error>(())
//! ```

pub mod coverage;
mod data;
mod entropy;
pub(crate) mod error;
mod evaluate;
pub(crate) mod format;
pub(crate) mod functions;
pub(crate) mod heap;
pub(crate) mod library;
pub(crate) mod limits;
pub(crate) mod machine;
mod methods;
pub(crate) mod syntax;
pub(crate) mod value;

use std::sync::Arc;

use bytes::Bytes;

pub use data::Data;
pub use entropy::{Entropy, Impurity};
pub use error::{Error, Frame};

use heap::Heap;
use library::Library;
use machine::Machine;
use value::{Numbers, Value};

/// The functions that a template may call, besides Go's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Functions {
    /// Sprig without `env`, `expandenv` and `getHostByName`.
    #[default]
    Sprig,
    /// Sprig's hermetic set: `Sprig` without `now`, `date`, `randAlpha`, `uuidv4` and their kin.
    Hermetic,
    /// What a chart has: Sprig, with `toYaml`, `include`, `tpl`, `required` and the rest.
    Helm,
}

/// What `.key` gives when a map lacks the key: Go's `missingkey` option.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MissingKey {
    /// No value, and so has any field of it.
    #[default]
    Invalid,
    /// Nil, whose fields are an error.
    Zero,
    /// An error.
    Error,
}

/// How a template is read and run.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// What opens and closes an action.
    pub delimiters: (&'static str, &'static str),
    pub functions: Functions,
    pub missing_key: MissingKey,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            delimiters: ("{{", "}}"),
            functions: Functions::default(),
            missing_key: MissingKey::default(),
        }
    }
}

/// The result of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub text: String,
    pub impurity: Impurity,
}

/// A compiled template. Cheap to clone; any number of threads may run it at once.
#[derive(Clone, Debug)]
pub struct Template {
    name: Arc<str>,
    library: Arc<Library>,
    options: Options,
}

impl Template {
    /// Compiles `text`. Errors call the template `name`.
    pub fn parse(name: &str, text: &str, options: Options) -> Result<Self, Error> {
        let unit = syntax::compile(name, text.as_bytes(), &options)?;
        let name: Arc<str> = name.into();
        let mut library = Library::default();
        library.add(
            name.clone(),
            Bytes::copy_from_slice(text.as_bytes()),
            Arc::new(unit),
        );
        Ok(Self {
            name,
            library: Arc::new(library),
            options,
        })
    }

    /// Runs the template on JSON data, whose numbers are all `float64`, as when Go decodes JSON.
    pub fn execute(&self, data: &serde_json::Value, entropy: &Entropy) -> Result<Output, Error> {
        Heap::run(|heap| self.run(heap, Value::from_json(heap, data, Numbers::Floats), entropy))
    }

    /// Runs the template on data that JSON cannot express.
    pub fn execute_data(&self, data: &Data, entropy: &Entropy) -> Result<Output, Error> {
        Heap::run(|heap| self.run(heap, data.to_value(heap), entropy))
    }

    fn run<'a>(
        &'a self,
        heap: &'a Heap,
        dot: Value<'a>,
        entropy: &Entropy,
    ) -> Result<Output, Error> {
        let mut machine = Machine::new(heap, &self.library, self.options, entropy);
        let text = String::from_utf8_lossy(machine.execute(&self.name, dot)?).into_owned();
        Ok(Output {
            text,
            impurity: machine.impurity,
        })
    }
}
