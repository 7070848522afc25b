//! What Kubernetes' own resources, Istio's and the Gateway API's have in common.

use crate::interop::fields::{Field, Parsed};
use crate::interop::imported::Imported;

pub(in crate::interop) struct Resource<'v> {
    pub kind: &'v str,
    pub name: Option<String>,
    /// `None` where the file leaves it to `kubectl`.
    pub namespace: Option<String>,
    /// The paths of its fields start below it.
    pub spec: Field<'v>,
}

/// Those in the `documents`, and in the lists that `kubectl get` prints.
pub(in crate::interop) fn resources<'v>(documents: &[Field<'v>]) -> Parsed<Vec<Resource<'v>>> {
    let mut all = Vec::new();
    for document in documents {
        match document.get("kind").value.as_str() {
            Some(kind) if kind.ends_with("List") => {
                all.extend(resources(&document.get("items").items()?)?);
            }
            Some(kind) => all.push(Resource {
                kind,
                name: document.get("metadata.name").name(),
                namespace: document.get("metadata.namespace").name(),
                spec: document.get("spec").called(""),
            }),
            None => {}
        }
    }
    Ok(all)
}

impl Resource<'_> {
    /// What a user may call it: by its name, with its namespace too, or by one of the `hosts` in its spec.
    pub fn names(&self, hosts: &str) -> Parsed<Vec<String>> {
        let full = self.name.as_ref().zip(self.namespace.as_ref());
        let full = full.map(|(name, namespace)| format!("{name}.{namespace}"));
        let hosts = self.spec.get(hosts).items()?;
        let hosts = hosts.iter().filter_map(Field::name);
        Ok(self
            .name
            .clone()
            .into_iter()
            .chain(full)
            .chain(hosts)
            .collect())
    }
}

/// Names each of these `kinds` that the file has. They can change any route, in ways that are not read.
pub(in crate::interop) fn leave_out_kinds(
    imported: &mut Imported,
    resources: &[Resource],
    kinds: &[&str],
) {
    for resource in resources {
        if kinds.contains(&resource.kind) {
            imported.leave_out(resource.kind.to_owned());
        }
    }
}
