//! Bounds the work of a validation before it starts. References can make it exponential, and the
//! validator cannot be stopped.

use std::collections::BTreeMap;
use std::ptr;

use jsonschema::{Draft, ReferencingError, Registry};
use serde_json::Value;

/// How often a subschema may be applied to a value.
const MOST_CHECKS: usize = 200_000;
/// How deep subschemas may be applied within one another.
const MOST_DEPTH: usize = 500;

/// Which subschemas each subschema applies, and to what. The root is the first.
#[derive(Debug)]
pub(super) struct Graph(Vec<Applies>);

#[derive(Debug, Default)]
struct Applies {
    to_itself: Vec<usize>,
    to_named: BTreeMap<String, usize>,
    to_unnamed: Vec<usize>,
    to_all_members: Vec<usize>,
}

impl Graph {
    pub fn new(root: &Value, draft: Draft, uri: &str) -> Result<Self, ReferencingError> {
        let registry = Registry::new().draft(draft).add(uri, root)?.prepare()?;
        let top = registry.resolver(jsonschema::uri::from_str(uri)?);
        let mut found = vec![(root, top.in_subresource(draft.create_resource_ref(root))?)];
        let mut indexes = BTreeMap::from([(ptr::from_ref(root), 0)]);
        let mut graph = Vec::new();
        while let Some((schema, resolver)) = found.get(graph.len()).cloned() {
            let mut applies = Applies::default();
            let mut index = |schema, resolver| {
                *indexes.entry(ptr::from_ref(schema)).or_insert_with(|| {
                    found.push((schema, resolver));
                    found.len() - 1
                })
            };
            for (keyword, value) in schema.as_object().into_iter().flatten() {
                if let "$ref" | "$dynamicRef" | "$recursiveRef" = &**keyword {
                    // The validator has compiled, so one that leads nowhere is one that it ignores.
                    if let Some(Ok(target)) = value.as_str().map(|to| resolver.lookup(to)) {
                        let (target, resolver, _) = target.into_inner();
                        applies.to_itself.push(index(target, resolver));
                    }
                    continue;
                }
                let mut below = |schema| {
                    let inner = resolver.in_subresource(draft.create_resource_ref(schema));
                    index(schema, inner.unwrap_or_else(|_| resolver.clone()))
                };
                let listed = value
                    .as_array()
                    .map_or(std::slice::from_ref(value), |all| all);
                let named = value.as_object().into_iter().flatten();
                match &**keyword {
                    "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                        applies.to_itself.extend(listed.iter().map(below));
                    }
                    "dependencies" | "dependentSchemas" => {
                        applies
                            .to_itself
                            .extend(named.map(|(_, schema)| below(schema)));
                    }
                    "properties" => {
                        applies
                            .to_named
                            .extend(named.map(|(name, schema)| (name.clone(), below(schema))));
                    }
                    "additionalProperties" | "unevaluatedProperties" => {
                        applies.to_unnamed.push(below(value));
                    }
                    "patternProperties" => {
                        applies
                            .to_all_members
                            .extend(named.map(|(_, schema)| below(schema)));
                    }
                    "items" | "prefixItems" | "additionalItems" | "unevaluatedItems"
                    | "contains" | "propertyNames" => {
                        applies.to_all_members.extend(listed.iter().map(below))
                    }
                    _ => {}
                }
            }
            graph.push(applies);
        }
        Ok(Self(graph))
    }

    /// Fails if following every branch through `values` passes a limit.
    pub fn afford(&self, values: &Value) -> Result<(), String> {
        self.visit(0, values, &mut Vec::new(), &mut 0)
    }

    fn visit(
        &self,
        schema: usize,
        value: &Value,
        open: &mut Vec<(usize, *const Value)>,
        checks: &mut usize,
    ) -> Result<(), String> {
        *checks += 1;
        if *checks > MOST_CHECKS {
            return Err(format!("takes more than the limit of {MOST_CHECKS} checks"));
        }
        if open.len() >= MOST_DEPTH {
            return Err(format!(
                "nests deeper than the limit of {MOST_DEPTH} subschemas"
            ));
        }
        let here = (schema, ptr::from_ref(value));
        // The validator leaves a cycle where it closes.
        if open.contains(&here) {
            return Ok(());
        }
        open.push(here);
        let applies = &self.0[schema];
        let mut visit = |schemas: &[usize], value: &Value| {
            schemas
                .iter()
                .try_for_each(|&schema| self.visit(schema, value, open, checks))
        };
        visit(&applies.to_itself, value)?;
        for (name, member) in value.as_object().into_iter().flatten() {
            let named = applies.to_named.get(name).map(std::slice::from_ref);
            visit(named.unwrap_or(&applies.to_unnamed), member)?;
            visit(&applies.to_all_members, member)?;
        }
        for item in value.as_array().into_iter().flatten() {
            visit(&applies.to_all_members, item)?;
        }
        open.pop();
        Ok(())
    }
}
