//! What servers have done with one call's write.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Room for a gateway, a service and its database, so that most trees never grow.
const USUAL_PARTS: usize = 4;

/// How often each part of a write has been served. A part's children are those that its dependencies make.
struct Servings {
    parts: RefCell<Vec<WritePart>>,
    /// Whether any part has taken effect twice.
    is_duplicated: Cell<bool>,
}

#[derive(Default)]
struct WritePart {
    count: u32,
    /// Which of its parent's children it is.
    branch: Option<Branch>,
    first_child: Option<u32>,
    next_sibling: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    /// The dependency with this index.
    Dependency(u8),
    /// The provider at this node, which the call has fallen back to.
    Provider(u8),
}

/// One part in a tree of [`Servings`].
#[derive(Clone)]
struct PartCounter {
    tree: Rc<Servings>,
    part: u32,
}

impl Default for PartCounter {
    fn default() -> Self {
        let mut parts = Vec::with_capacity(USUAL_PARTS);
        parts.push(WritePart::default());
        let tree = Servings {
            parts: parts.into(),
            is_duplicated: false.into(),
        };
        Self {
            tree: tree.into(),
            part: 0,
        }
    }
}

impl PartCounter {
    fn child(&self, branch: Branch) -> Self {
        let mut parts = self.tree.parts.borrow_mut();
        let first_child = parts[self.part as usize].first_child;
        let mut children =
            std::iter::successors(first_child, |child| parts[*child as usize].next_sibling);
        let known = children.find(|child| parts[*child as usize].branch == Some(branch));
        let part = known.unwrap_or_else(|| {
            let new = parts.len() as u32;
            parts[self.part as usize].first_child = Some(new);
            parts.push(WritePart {
                branch: Some(branch),
                next_sibling: first_child,
                ..WritePart::default()
            });
            new
        });
        Self {
            tree: self.tree.clone(),
            part,
        }
    }

    /// Returns the new count.
    fn add(&self) -> u32 {
        let count = &mut self.tree.parts.borrow_mut()[self.part as usize].count;
        *count += 1;
        *count
    }
}

/// The part of a write that one server makes. It outlives the call, as late attempts do.
#[derive(Clone, Default)]
pub(super) struct Write {
    effects: PartCounter,
    /// If it has an idempotency key: how often that key has been served.
    key: Option<PartCounter>,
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
        let branch = Branch::Dependency(index as u8);
        Self {
            effects: self.effects.child(branch),
            key: self.key.as_ref().map(|key| key.child(branch)),
        }
    }

    /// The same write at another provider, which has never seen its key.
    pub fn for_provider(&self, node: usize) -> Self {
        Self {
            key: self
                .key
                .as_ref()
                .map(|key| key.child(Branch::Provider(node as u8))),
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
            is_first_of_call: !self.effects.tree.is_duplicated.replace(true),
        })
    }
}
