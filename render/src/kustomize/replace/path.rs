//! Field paths such as `spec.containers.[name=web].ports.0` and `metadata.labels.[app.io/name]`.

use super::embedded;
use crate::kustomize::fields::{Edit, first_name};
use crate::kustomize::loader::refuse_depth;
use crate::kustomize::select::Pattern;
use crate::kustomize::tree::Tree;

pub struct FieldPath(Vec<Step>);

enum Step {
    Field(String),
    Index(usize),
    /// `*`
    Every,
    /// `[key=text]`, or `[=text]` in a list of scalars.
    Having {
        key: String,
        text: String,
    },
}

impl FieldPath {
    /// An empty path stands for `metadata.name`.
    pub fn parse(written: &str) -> Result<Self, String> {
        Self::new(names(written)?)
    }

    /// A var's path may also index as `ports[0]`.
    pub fn of_var(written: &str) -> Result<Self, String> {
        let split = |name: String| match name
            .strip_suffix(']')
            .and_then(|name| name.rsplit_once('['))
        {
            Some((name, index)) if index.parse::<usize>().is_ok() => {
                vec![name.into(), index.into()]
            }
            _ => vec![name],
        };
        Self::new(
            names(written)?
                .into_iter()
                .flat_map(split)
                .filter(|name| !name.is_empty())
                .collect(),
        )
    }

    pub fn new(names: Vec<String>) -> Result<Self, String> {
        refuse_depth(names.len())?;
        let step = |name: String| {
            if let Some(inner) = name
                .strip_prefix('[')
                .and_then(|name| name.strip_suffix(']'))
            {
                let (key, text) = inner
                    .split_once('=')
                    .ok_or(format!("`{name}` should be [key=value]"))?;
                return Ok(Step::Having {
                    key: key.to_owned(),
                    text: text.to_owned(),
                });
            }
            Ok(match name.parse() {
                Ok(index) => Step::Index(index),
                Err(_) if name == "*" => Step::Every,
                Err(_) => Step::Field(name),
            })
        };
        names
            .into_iter()
            .map(step)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The one field at this path. Here `[key=text]` is exact, and `-` is a list's last item.
    pub fn get<'t>(&self, tree: &'t Tree) -> Option<&'t Tree> {
        self.0.iter().try_fold(tree, |tree, step| match step {
            Step::Field(name) if name == "-" => tree.items().last(),
            Step::Field(name) => tree.get(name),
            Step::Index(index) => tree.items().get(*index),
            Step::Every => None,
            Step::Having { key, text } => tree
                .items()
                .iter()
                .find(|item| compared(item, key) == Some(text)),
        })
    }

    /// Edits every field at this path and counts them. Here `[key=text]` searches for a pattern.
    /// Given a `blank`, what is missing is created.
    pub fn edit(
        &self,
        tree: &mut Tree,
        blank: Option<&Tree>,
        edit: &mut Edit,
    ) -> Result<usize, String> {
        descend(&self.0, tree, blank, edit)
    }
}

/// Splits at dots, but for those inside brackets or after a backslash.
fn names(written: &str) -> Result<Vec<String>, String> {
    let written = if written.is_empty() {
        "metadata.name"
    } else {
        written
    };
    let mut rest = Some(written.strip_prefix('.').unwrap_or(written));
    let mut names = Vec::new();
    while let Some(text) = rest {
        let (mut name, mut joined) = (String::new(), false);
        let mut part;
        (part, rest) = first_name(text, '.');
        name.push_str(&part);
        while let Some(text) = rest.filter(|_| name.starts_with('[') && !name.ends_with(']')) {
            (part, rest) = first_name(text, '.');
            name.extend([".", &part]);
            joined = true;
        }
        let is_quoted_key = joined && !name.contains('=');
        names.push(if is_quoted_key {
            name.trim_matches(['[', ']']).to_owned()
        } else {
            name
        });
        refuse_depth(names.len())?;
    }
    Ok(names)
}

/// The text of an item that `[key=…]` looks at.
fn compared<'t>(item: &'t Tree, key: &str) -> Option<&'t str> {
    if key.is_empty() {
        Some(item.text())
    } else {
        item.get(key).map(Tree::text)
    }
}

fn descend(
    steps: &[Step],
    tree: &mut Tree,
    blank: Option<&Tree>,
    edit: &mut Edit,
) -> Result<usize, String> {
    let [step, rest @ ..] = steps else {
        return edit(tree).map(|()| 1);
    };
    let created = blank.map(|blank| match rest.first() {
        None => blank.clone(),
        Some(Step::Index(_) | Step::Having { .. }) => Tree::List(Vec::new()),
        Some(_) => Tree::empty_map(),
    });
    // Kustomize creates nothing below a null, and does not complain.
    if tree.is_null() {
        return Ok(blank.is_some().into());
    }
    match (step, tree) {
        (_, Tree::Scalar(scalar)) => embedded::edit(&mut scalar.text, &mut |document| {
            descend(steps, document, blank, edit)
        }),
        (Step::Field(name), Tree::Map(map)) => {
            if let Some(created) = created {
                map.entry(name.clone()).or_insert(created);
            }
            map.get_mut(name)
                .map_or(Ok(0), |field| descend(rest, field, blank, edit))
        }
        (Step::Index(index), Tree::List(items)) => {
            items.extend(created.filter(|_| *index == items.len()));
            items
                .get_mut(*index)
                .map_or(Ok(0), |item| descend(rest, item, blank, edit))
        }
        (Step::Every, Tree::List(items)) => items
            .iter_mut()
            .map(|item| descend(rest, item, blank, edit))
            .sum(),
        (Step::Having { key, text }, Tree::List(items)) => {
            let pattern = Pattern::new(text, "", "")?;
            let is_chosen =
                |item: &Tree| compared(item, key).is_some_and(|text| pattern.occurs_in(text));
            if blank.is_some() && !items.iter().any(is_chosen) {
                let text = Tree::inferred(text);
                items.push(if key.is_empty() {
                    text
                } else {
                    Tree::Map([(key.clone(), text)].into())
                });
            }
            let chosen = items.iter_mut().filter(|item| is_chosen(item));
            chosen.map(|item| descend(rest, item, blank, edit)).sum()
        }
        (_, other) => Err(format!(
            "the path does not fit {} on its way",
            other.shape()
        )),
    }
}
