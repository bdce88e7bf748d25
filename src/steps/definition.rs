//! One row of the step table.

use futures::future::LocalBoxFuture;

use super::args::Args;
use super::phrase::Form;
use crate::backend::RELEASE_PREFIX;
use crate::world::World;

/// How a step takes part in a scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Changes something, so the fleet must settle after it.
    Action,
    /// Changes a repository's files. Consecutive ones form one commit.
    Edit,
    /// Lets time pass, or sets a fault up. The fleet need not settle after that in itself.
    Wait,
    /// Only looks. A real backend repeats it until it holds.
    Check,
    /// Tries something once, and checks the answer.
    Attempt,
    /// Checks that the fleet is at rest, so it is also failed by a fleet that never settles.
    Stillness,
}

impl Role {
    /// Whether a step of this role can make a scenario worth running.
    pub fn checks(self) -> bool {
        !matches!(self, Self::Action | Self::Edit | Self::Wait)
    }
}

/// What must stand under a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    /// Nothing.
    Nothing,
    /// A doc string of any text.
    Text,
    /// A doc string with one YAML map that is not empty.
    Yaml,
    /// A doc string with one or more YAML maps.
    Manifests,
    /// A table with a heading and at least one row.
    Table,
}

trait Handler: Send + Sync {
    fn call<'a>(
        &'a self,
        world: &'a mut World,
        args: &'a Args,
    ) -> LocalBoxFuture<'a, anyhow::Result<()>>;
}

impl<F: AsyncFn(&mut World, &Args) -> anyhow::Result<()> + Send + Sync> Handler for F {
    fn call<'a>(
        &'a self,
        world: &'a mut World,
        args: &'a Args,
    ) -> LocalBoxFuture<'a, anyhow::Result<()>> {
        Box::pin(self(world, args))
    }
}

/// A phrase, the code behind it, and what the reference says about it.
pub struct Definition {
    pub(super) phrase: &'static str,
    pub(super) forms: Vec<Form>,
    pub(super) takes_on: bool,
    pub(super) takes: Takes,
    pub(super) note: &'static str,
    pub(super) example: &'static str,
    role: Role,
    is_about_the_way: fn(&Args) -> bool,
    handler: Box<dyn Handler>,
}

impl Definition {
    /// Defines a step.
    ///
    /// The phrase is literal words with these parts among them: `"name"` for quoted text,
    /// `"name"…` for a list of it, `NUMBER`, `NTH`, `TIME`, `STATE`, `OBJECT`, `WRITE`, `REPO` and
    /// `CLUSTERS`.
    /// `(a|b)` is a choice, `[a]` is optional, and a leading `ON ` allows `on CLUSTERS, `.
    pub fn new(
        role: Role,
        phrase: &'static str,
        run: impl AsyncFn(&mut World, &Args) -> anyhow::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let after_on = phrase.strip_prefix("ON ");
        Self {
            phrase,
            forms: Form::all(after_on.unwrap_or(phrase)),
            takes_on: after_on.is_some(),
            takes: Takes::Nothing,
            note: "",
            example: "",
            role,
            is_about_the_way: |_| false,
            handler: Box::new(run),
        }
    }

    /// Sets what must stand under the step.
    pub fn takes(self, takes: Takes) -> Self {
        Self { takes, ..self }
    }

    /// Sets what the reference says about the step.
    pub fn note(self, note: &'static str) -> Self {
        Self { note, ..self }
    }

    /// Sets the example: the step without its keyword, then the lines of its doc string or table.
    pub fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    /// Says when a check is about the way that the fleet took, and not about where it is. A fault
    /// may fairly change the way, so a hunt lets such a check fail.
    pub fn about_the_way(self, when: fn(&Args) -> bool) -> Self {
        Self {
            is_about_the_way: when,
            ..self
        }
    }

    /// Helm's records have their revision in their name.
    pub(crate) fn is_about_the_way(&self, args: &Args) -> bool {
        (self.is_about_the_way)(args)
            || args.objects().any(|it| it.name.starts_with(RELEASE_PREFIX))
    }

    /// How the step takes part in a scenario.
    pub fn role(&self) -> Role {
        self.role
    }

    pub(crate) async fn run(&self, world: &mut World, args: &Args) -> anyhow::Result<()> {
        self.handler.call(world, args).await
    }
}
