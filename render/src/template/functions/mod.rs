//! The functions that templates call, as tables of signatures and bodies.
//!
//! The evaluator checks arguments against the signature, so a body may index and unpack them freely.

mod builtin;
mod case;
mod crypto;
mod dates;
mod dicts;
mod encoding;
mod escaping;
mod helm;
mod json;
mod lists;
mod numbers;
mod paths;
mod patterns;
mod random;
mod strings;
mod toml;
mod urls;
mod versions;
mod words;

use std::fmt;
use std::sync::LazyLock;

pub(super) use dates::{TIME, time_of};
pub(crate) use helm::{Cluster, remove_no_value, to_yaml};
pub(crate) use paths::{base_name, clean_path};
pub(super) use strings::split;
pub(crate) use urls::is_url;
pub(super) use versions::{VERSION, parse as parse_version, version};

use super::Functions;
use super::error::Result;
use super::library::Table;
use super::machine::Machine;
use super::value::Value;

type Run = for<'a> fn(&mut Machine<'a>, &[Value<'a>]) -> Result<Value<'a>>;

pub(crate) struct Function {
    pub name: &'static str,
    parameters: &'static [Parameter],
    variadic: bool,
    hermetic: bool,
    pub(super) run: Run,
}

/// The Go type of a parameter.
#[derive(Clone, Copy)]
pub(crate) enum Parameter {
    Any,
    Str,
    Int,
    Float,
    Bool,
    Dict,
    List,
    Named(&'static str),
}

impl Parameter {
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Any => "interface {}",
            Self::Str => "string",
            Self::Int => "int",
            Self::Float => "float64",
            Self::Bool => "bool",
            Self::Dict => "map[string]interface {}",
            Self::List => "[]interface {}",
            Self::Named(name) => name,
        }
    }
}

pub(super) const fn function(
    name: &'static str,
    parameters: &'static [Parameter],
    run: Run,
) -> Function {
    Function {
        name,
        parameters,
        variadic: false,
        hermetic: true,
        run,
    }
}

/// A function whose last parameter takes any number of arguments.
const fn variadic(name: &'static str, parameters: &'static [Parameter], run: Run) -> Function {
    Function {
        variadic: true,
        ..function(name, parameters, run)
    }
}

impl Function {
    /// Leaves it out of Sprig's hermetic set.
    const fn not_hermetic(self) -> Self {
        Self {
            hermetic: false,
            ..self
        }
    }

    #[inline]
    pub fn takes(&self, count: usize) -> bool {
        count == self.parameters.len() || self.variadic && count + 1 >= self.parameters.len()
    }

    #[inline]
    pub fn parameter(&self, at: usize) -> Parameter {
        self.parameters[at.min(self.parameters.len() - 1)]
    }

    #[cold]
    pub fn wrong_count(&self, count: usize, piped: bool) -> String {
        let (name, wanted) = (self.name, self.parameters.len());
        if self.variadic {
            let count = count - usize::from(piped);
            format!(
                "wrong number of args for {name}: want at least {} got {count}",
                wanted - 1
            )
        } else {
            format!("wrong number of args for {name}: want {wanted} got {count}")
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// Go's own functions and Sprig's.
static COMMON: &[&[Function]] = &[
    builtin::FUNCTIONS,
    case::FUNCTIONS,
    crypto::certificates::FUNCTIONS,
    crypto::passwords::FUNCTIONS,
    dates::FUNCTIONS,
    dicts::FUNCTIONS,
    encoding::FUNCTIONS,
    escaping::FUNCTIONS,
    json::FUNCTIONS,
    lists::FUNCTIONS,
    numbers::FUNCTIONS,
    paths::FUNCTIONS,
    patterns::FUNCTIONS,
    random::FUNCTIONS,
    strings::FUNCTIONS,
    urls::FUNCTIONS,
    versions::FUNCTIONS,
    words::FUNCTIONS,
];

/// Second names, each with the first. Where Sprig's plain function panics, Go reports that as it
/// would the error of the `must` one, so the two are the same.
const ALIASES: &[(&str, &str)] = &[
    ("biggest", "max"),
    ("date_in_zone", "dateInZone"),
    ("date_modify", "dateModify"),
    ("mustAppend", "append"),
    ("mustChunk", "chunk"),
    ("mustCompact", "compact"),
    ("mustDeepCopy", "deepCopy"),
    ("mustFirst", "first"),
    ("mustHas", "has"),
    ("mustInitial", "initial"),
    ("mustLast", "last"),
    ("mustMerge", "merge"),
    ("mustMergeOverwrite", "mergeOverwrite"),
    ("mustPrepend", "prepend"),
    ("mustPush", "append"),
    ("mustRegexFind", "regexFind"),
    ("mustRegexFindAll", "regexFindAll"),
    ("mustRegexReplaceAll", "regexReplaceAll"),
    ("mustRegexReplaceAllLiteral", "regexReplaceAllLiteral"),
    ("mustRegexSplit", "regexSplit"),
    ("mustRest", "rest"),
    ("mustReverse", "reverse"),
    ("mustSlice", "slice"),
    ("mustToRawJson", "toRawJson"),
    ("mustUniq", "uniq"),
    ("mustWithout", "without"),
    ("must_date_modify", "mustDateModify"),
    ("osBase", "base"),
    ("osClean", "clean"),
    ("osDir", "dir"),
    ("osExt", "ext"),
    ("osIsAbs", "isAbs"),
    ("push", "append"),
    ("trimall", "trimAll"),
    ("tuple", "list"),
];

type Index = Table<&'static [u8], &'static Function>;

fn index(extra: &'static [Function]) -> Index {
    let all = COMMON.iter().copied().flatten().chain(extra);
    let mut index = Index::with_capacity_and_hasher(256, Default::default());
    index.extend(all.map(|function| (function.name.as_bytes(), function)));
    for &(alias, name) in ALIASES {
        let function = Function {
            name: alias,
            ..*index[name.as_bytes()]
        };
        index.insert(alias.as_bytes(), Box::leak(Box::new(function)));
    }
    index
}

/// The function of that name in a set.
pub(super) fn find(name: &[u8], set: Functions) -> Option<&'static Function> {
    static SPRIG: LazyLock<Index> = LazyLock::new(|| index(&[]));
    static HELM: LazyLock<Index> = LazyLock::new(|| index(helm::FUNCTIONS));
    match set {
        Functions::Helm => HELM.get(name).copied(),
        Functions::Sprig => SPRIG.get(name).copied(),
        Functions::Hermetic => SPRIG
            .get(name)
            .copied()
            .filter(|function| function.hermetic),
    }
}

/// What every table needs.
pub(super) mod prelude {
    pub(crate) use bstr::{ByteSlice, ByteVec};

    pub(crate) use super::Function;
    pub(crate) use super::Parameter::{self, Any, Dict, Int, Str};
    pub(in crate::template) use super::function;
    pub(crate) use crate::template::error::{Result, fail};
    pub(crate) use crate::template::format;
    pub(crate) use crate::template::heap::Heap;
    pub(crate) use crate::template::machine::Machine;
    pub(crate) use crate::template::value::{IntKind, List, ListKind, Map, MapKind, Value};
}
