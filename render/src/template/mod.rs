//! Go's `text/template` language, with Sprig's and Helm's functions.
//!
//! A run is a pure function of the template, its data and an [`Entropy`].

mod data;
mod entropy;
mod error;

pub use data::Data;
pub use entropy::{Entropy, Impurity};
pub use error::{Error, Frame};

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

/// A compiled template, which any number of threads may run at once.
#[derive(Clone, Debug)]
pub struct Template {
    text: String,
}

impl Template {
    /// Compiles `text`. Errors call the template `name`.
    pub fn parse(_name: &str, text: &str, _options: Options) -> Result<Self, Error> {
        Ok(Self { text: text.into() })
    }

    /// Runs the template on JSON data, whose numbers are all `float64`, as when Go decodes JSON.
    pub fn execute(&self, data: &serde_json::Value, entropy: &Entropy) -> Result<Output, Error> {
        self.execute_data(&Data::Json(data.clone()), entropy)
    }

    /// Runs the template on data that JSON cannot express.
    pub fn execute_data(&self, _data: &Data, _entropy: &Entropy) -> Result<Output, Error> {
        Err(Error {
            message: format!("cannot run {:?} yet", self.text),
            frames: Vec::new(),
        })
    }
}
