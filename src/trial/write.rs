//! What servers have done with one call's write.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// How often something has been served at one server, and at each dependency that it calls.
#[derive(Default)]
struct Servings {
    count: Cell<u32>,
    by_dependency: ServingsByIndex,
    /// By the node of each provider that it falls back to.
    by_provider: ServingsByIndex,
}

#[derive(Default)]
struct ServingsByIndex(RefCell<Vec<Rc<Servings>>>);

impl ServingsByIndex {
    fn at(&self, index: usize) -> Rc<Servings> {
        let mut all = self.0.borrow_mut();
        while all.len() <= index {
            all.push(Rc::default());
        }
        all[index].clone()
    }
}

impl Servings {
    /// Returns the new count.
    fn add(&self) -> u32 {
        self.count.update(|count| count + 1);
        self.count.get()
    }
}

/// The part of a write that one server makes. It outlives the call, as late attempts do.
#[derive(Clone, Default)]
pub(super) struct Write {
    effects: Rc<Servings>,
    /// If it has an idempotency key: how often that key has been served.
    key: Option<Rc<Servings>>,
    /// Whether any part of the call's write has taken effect twice.
    is_duplicated: Rc<Cell<bool>>,
}

/// A write has just taken effect for the second time at a server.
pub(super) struct Duplicate {
    /// No other part of the call's write has done so before.
    pub is_first_of_call: bool,
}

impl Write {
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }

    /// A key from a caller or a wrapping policy stays.
    pub fn ensure_key(&mut self) {
        self.key.get_or_insert_default();
    }

    /// The part that the dependency with this index makes. A key is passed on with it.
    pub fn for_dependency(&self, index: usize) -> Self {
        Self {
            effects: self.effects.by_dependency.at(index),
            key: self.key.as_ref().map(|key| key.by_dependency.at(index)),
            is_duplicated: self.is_duplicated.clone(),
        }
    }

    /// The same write at another provider, which has never seen its key.
    pub fn for_provider(&self, node: usize) -> Self {
        Self {
            key: self.key.as_ref().map(|key| key.by_provider.at(node)),
            ..self.clone()
        }
    }

    /// The server has served it.
    pub fn apply(&self) -> Option<Duplicate> {
        let is_recognised = self.key.as_ref().is_some_and(|key| key.add() > 1);
        if is_recognised || self.effects.add() != 2 {
            return None;
        }
        Some(Duplicate {
            is_first_of_call: !self.is_duplicated.replace(true),
        })
    }
}
