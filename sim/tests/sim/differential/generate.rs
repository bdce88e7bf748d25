//! Seeded sequences of requests.

use std::sync::LazyLock;

use fleetlab_manifest::schema::Schema;
use fleetlab_manifest::{patch, yaml};
use fleetlab_sim::Crds;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use super::player::Step;

static SHAPES: LazyLock<Value> =
    LazyLock::new(|| yaml::parse(include_str!("shapes.yaml")).unwrap());
pub static WIDGETS: LazyLock<Crds> = LazyLock::new(|| Crds::new([widget_definition()]).unwrap());

pub fn widget_definition() -> Value {
    SHAPES["definition"].clone()
}

pub fn sequence(seed: u64) -> Vec<Step> {
    let mut generator = Generator {
        random: StdRng::seed_from_u64(seed),
        name: format!("s{seed}"),
        steps: Vec::new(),
    };
    let subjects = [
        "ConfigMap",
        "Secret",
        "Service",
        "Deployment",
        "Deployment",
        "Widget",
        "Widget",
        "owners",
    ];
    match generator.one(&subjects) {
        "owners" => generator.owners(),
        kind => generator.writes(kind),
    }
    generator.steps
}

struct Generator {
    random: StdRng,
    name: String,
    steps: Vec<Step>,
}

/// How much of a shape is drawn.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// Enough to be a valid object, most of the time.
    Whole,
    Part,
    /// A part, with some nulls.
    Patch,
}

impl Generator {
    fn one<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.random).unwrap()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    /// Three managers write to one object, in every way that there is.
    fn writes(&mut self, kind: &str) {
        let shape = &SHAPES["kinds"][kind];
        let has_scale = matches!(kind, "Deployment" | "Widget");
        for index in 0..self.random.random_range(4..=9) {
            let verbs = [
                "apply",
                "apply",
                "apply",
                "force",
                "force",
                "replace",
                "merge",
                "strategic",
                "json",
            ];
            let verb = match self.one(if index == 0 {
                &["apply", "create"]
            } else {
                &verbs
            }) {
                _ if index > 2 && self.chance(0.06) => "delete",
                "strategic" if kind == "Widget" => "merge",
                verb => verb,
            };
            let (subresource, shape) = match self.random.random_range(0..10) {
                _ if index == 0 || verb == "delete" => ("", shape),
                0 if has_scale && verb != "json" => ("/scale", shape),
                // A real server lets these create a Service through its status, and then crashes on it.
                1 if kind == "Service" && matches!(verb, "apply" | "force" | "replace") => {
                    ("", shape)
                }
                1 if shape.get("status?").is_some() => ("/status", shape),
                _ => ("", shape),
            };
            let mut body = match verb {
                "delete" => json!({}),
                // Always a new number. When a real server keeps the old one for a manager that updates, it
                // writes two entries for that manager, and chance decides which one survives.
                _ if subresource == "/scale" => json!({"spec": {"replicas": 10 + index}}),
                "json" => self.json_patch(shape),
                "merge" => self.draw(shape, Extent::Patch),
                "strategic" => self.strategic_patch(kind, shape),
                "apply" | "force" if index > 0 && self.chance(0.5) => {
                    self.draw(shape, Extent::Part)
                }
                _ => self.draw(shape, Extent::Whole),
            };
            if verb == "replace" && self.chance(0.8) {
                body["metadata"]["resourceVersion"] = "$version".into();
            }
            let manager = self.one(&["one", "one", "two", "three"]);
            self.steps.push(Step(
                format!("{verb} {kind}/{}{subresource} {manager}", self.name),
                body,
            ));
        }
        self.steps
            .push(Step(format!("get {kind}/{}", self.name), Value::Null));
        if kind == "Service" {
            // A cluster has few node ports.
            let release = json!({"spec": {"type": "ExternalName", "externalName": "gone.test"}});
            self.steps
                .push(Step(format!("merge Service/{} one", self.name), release));
        }
    }

    /// Objects that own each other and have finalizers are deleted, with every propagation policy.
    ///
    /// All are ConfigMaps, so that a real garbage collector hears of them in the order of the writes.
    fn owners(&mut self) {
        let names: Vec<_> = (0..self.random.random_range(2..=4))
            .map(|index| format!("{}-{index}", self.name))
            .collect();
        let (mut held, mut is_root) = (Vec::new(), Vec::new());
        for (index, name) in names.iter().enumerate() {
            held.push(self.chance(0.35));
            let mut chosen: Vec<_> = (0..index).filter(|_| self.chance(0.6)).collect();
            // A real collector works in parallel. Where an object can outlast its deletion, the order
            // in which it loses owners would show, so only one of those may have an owner itself.
            let goes_at_once = index + 1 == names.len() && !held[index];
            if !goes_at_once
                && chosen
                    .iter()
                    .any(|&owner| is_root.get(owner) == Some(&false))
            {
                chosen.drain(..chosen.len() - 1);
            }
            is_root.push(chosen.is_empty());
            let mut owners = Vec::new();
            for &owner in &chosen {
                // Likewise it may or may not reach a dependent for which an owner does not wait.
                let must_block = held[owner] || index + 1 < names.len();
                let (name, blocks) = (&names[owner], must_block || self.chance(0.5));
                let uid = format!("$uid:{name}");
                owners.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid, "blockOwnerDeletion": blocks}));
            }
            let finalizers = &["example.com/hold"][..usize::from(held[index])];
            let body = json!({"metadata": {"ownerReferences": owners, "finalizers": finalizers}});
            let verb = self.one(&["create", "apply"]);
            self.steps
                .push(Step(format!("{verb} ConfigMap/{name} one"), body));
        }
        for round in 0..self.random.random_range(1..=3) {
            let name =
                &names[self.random.random_range(0..names.len()) / if round == 0 { 2 } else { 1 }];
            let step = if round > 0 && self.chance(0.5) {
                let release = json!({"metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/hold"]}});
                Step(format!("strategic ConfigMap/{name} two"), release)
            } else {
                let policy = self.one(&["Background", "Foreground", "Orphan"]);
                Step(
                    format!("delete ConfigMap/{name}"),
                    json!({ "propagationPolicy": policy }),
                )
            };
            self.steps.push(step);
            self.steps.extend(
                names
                    .iter()
                    .map(|name| Step(format!("await ConfigMap/{name}"), Value::Null)),
            );
        }
    }

    /// A value of a shape, as `shapes.yaml` describes them.
    fn draw(&mut self, shape: &Value, extent: Extent) -> Value {
        match shape {
            Value::Object(map) => match (&shape["one"], &shape["some"]) {
                (Value::Array(choices), _) => {
                    let choice = choices.choose(&mut self.random).unwrap();
                    self.draw(choice, extent)
                }
                (_, Value::Array(choices)) => {
                    let mut chosen: Vec<_> = choices.iter().collect();
                    chosen.shuffle(&mut self.random);
                    let least = usize::from(self.chance(0.9));
                    chosen.truncate(self.random.random_range(least..=choices.len()));
                    chosen
                        .into_iter()
                        .map(|choice| self.draw(choice, extent))
                        .collect()
                }
                _ => self.draw_fields(map, extent).into(),
            },
            Value::Array(items) => items.iter().map(|item| self.draw(item, extent)).collect(),
            scalar => scalar.clone(),
        }
    }

    fn draw_fields(&mut self, shape: &Map<String, Value>, extent: Extent) -> Map<String, Value> {
        let mut fields = Map::new();
        for (key, shape) in shape {
            let name = key.trim_end_matches(['?', '!']);
            let probability = match &key[name.len()..] {
                "?" => 0.4,
                "!" if extent != Extent::Whole => 0.7,
                _ => 1.0,
            };
            if self.chance(probability) {
                let null = if extent == Extent::Patch { 0.15 } else { 0.02 };
                let is_null = key.ends_with('?') && self.chance(null);
                fields.insert(
                    name.to_owned(),
                    if is_null {
                        Value::Null
                    } else {
                        self.draw(shape, extent)
                    },
                );
            }
        }
        fields
    }

    /// Either a plain patch, or the difference of two objects, which has directives.
    fn strategic_patch(&mut self, kind: &str, shape: &Value) -> Value {
        if self.chance(0.4) {
            return self.draw(shape, Extent::Patch);
        }
        let schema = Schema::of(
            if kind == "Deployment" {
                "apps/v1"
            } else {
                "v1"
            },
            kind,
        )
        .unwrap();
        let [from, to] = [(); 2].map(|()| self.draw(shape, Extent::Whole));
        patch::create_strategic(&from, &to, schema).unwrap()
    }

    fn json_patch(&mut self, shape: &Value) -> Value {
        let object = self.draw(shape, Extent::Whole);
        let (mut path, mut value) = (String::new(), &object);
        loop {
            let parts: Vec<_> = match value {
                Value::Object(map) => map
                    .iter()
                    .map(|(key, part)| (key.replace('/', "~1"), part))
                    .collect(),
                Value::Array(items) => items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| (index.to_string(), item))
                    .collect(),
                _ => Vec::new(),
            };
            let deep_enough = path.matches('/').count() > 1 && self.chance(0.3);
            let Some((step, part)) = parts.choose(&mut self.random).filter(|_| !deep_enough) else {
                break;
            };
            (path, value) = (format!("{path}/{step}"), part);
        }
        if path.matches('/').count() < 2 {
            return json!([]);
        }
        json!([{"op": self.one(&["add", "add", "replace", "remove", "test"]), "path": path, "value": value}])
    }
}
