//! Settings of gateways, changes and classes that are valid, but unlikely to mean what was intended.

use super::diagnostic::{Code, Diagnostic};
use crate::trial::{Group, Model, Node};
use crate::units::Scope;

pub(crate) fn of_node(model: &Model, node: &Node) -> Vec<Diagnostic> {
    let server = &node.settings;
    let mut warnings = Vec::new();
    for hop in node.hops.iter().filter(|_| server.pass_through.is_none()) {
        let service = &model.nodes[model.layers[hop.layers[0]].node];
        let mut limits = service.rules.limit.iter();
        if let Some((limit, _)) = limits.find(|(_, limit)| limit.scope == Scope::Key) {
            let message = format!(
                "`{}` sees this gateway's key rather than each caller's, so all callers share its limit `{limit}`; \
                 set `pass_through = true` to pass their keys on, or else `pass_through = false`",
                service.name
            );
            warnings.push(Diagnostic::new(
                Code::SharedGatewayKey,
                "depends_on",
                message,
            ));
        }
    }
    for (name, change) in &server.change {
        if change.at >= model.horizon {
            warnings
                .push(Diagnostic::no_effect(name, "it comes after the `horizon`").under("change"));
        }
    }
    let mut ranks = model
        .groups
        .iter()
        .flat_map(Group::kinds_in_use)
        .map(|kind| kind.class.rank);
    let first_rank = ranks.next();
    if server.queue.goes_by_priority() && ranks.all(|rank| Some(rank) == first_rank) {
        warnings
            .push(Diagnostic::no_effect("order", "no classes differ in `priority`").under("queue"));
    }
    warnings
}

pub(super) fn of_group(model: &Model, group: &Group) -> Vec<Diagnostic> {
    let workload = &group.workload;
    let mut warnings = Vec::new();
    for node in model.nodes.iter().filter(|node| !node.hops.is_empty()) {
        let calls_nothing = |number: u8| {
            node.hops
                .iter()
                .all(|hop| !hop.is_for_class[usize::from(number)])
        };
        if group.kinds[0].share > 0.0 && calls_nothing(0) {
            let name = node.label();
            warnings.push(Diagnostic::new(
                Code::UnroutedCalls,
                "",
                format!(
                    "its calls with no `class` stop at `{name}`, whose dependencies are \
                     each for some classes"
                ),
            ));
        }
        for kind in group.kinds_in_use().filter(|_| node.rules.passes_through()) {
            let number = kind.class.number;
            if number > 0 && calls_nothing(number) {
                let class = &model.class_names[usize::from(number) - 1];
                warnings.push(Diagnostic::new(
                    Code::UnroutedCalls,
                    "",
                    format!(
                        "its class `{class}` stops at the proxy `{}`, since no dependency \
                         there is for it",
                        node.label()
                    ),
                ));
            }
        }
    }
    for (name, _, _) in workload.classes().filter(|(_, _, share)| *share == 0.0) {
        warnings.push(Diagnostic::no_effect(name, "it has no share of the calls").under("class"));
    }
    if workload.is_polling()
        && workload.pattern.most_calls(workload.client_count()) as f64 <= workload.calls()
    {
        let message =
            "may run out before `duration` ends, which would look like a collapse; leave it out";
        warnings.push(Diagnostic::new(Code::CallsRunOut, "calls", message));
    }
    warnings
}
