//! Keeps a program, its C libraries and its child processes off the network.
//!
//! On Linux this is a seccomp filter. Unlike a network namespace it needs no privilege, so it also works in containers.

use std::io;
use std::process::{Child, Command};

pub(super) enum SpawnError {
    /// The network cannot be blocked, for this reason.
    NoGuard(String),
    Start(io::Error),
}

/// Starts `command` so that it can open no socket but a Unix one. Trying to use the network ends a process with SIGSYS.
pub(super) fn spawn_guarded(command: &mut Command) -> Result<Child, SpawnError> {
    // A filter stays with its thread for good, and passes to what that thread starts.
    std::thread::scope(|scope| {
        let guarded = scope.spawn(|| {
            guard_this_thread().map_err(|error| SpawnError::NoGuard(error.to_string()))?;
            command.spawn().map_err(SpawnError::Start)
        });
        guarded.join().expect("starting a process does not panic")
    })
}

#[cfg(target_os = "linux")]
fn guard_this_thread() -> Result<(), Box<dyn std::error::Error>> {
    use nix::libc;
    use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
    };

    /// The bits of `socket`'s second argument that are not flags.
    const TYPE_BITS: u64 = 0xf;
    let argument = |index, test, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let install = |rules: Vec<(i64, Vec<SeccompRule>)>, action| {
        let architecture = std::env::consts::ARCH.try_into()?;
        let rules = rules.into_iter().collect();
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, action, architecture)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };

    // Code that was only refused might carry on, and its requests would be missing from the figures. So a TCP socket
    // is fatal, and so is a non-blocking one, which is how a DNS lookup begins.
    let mut fatal = Vec::new();
    for family in [libc::AF_INET, libc::AF_INET6] {
        for kind in [
            argument(1, MaskedEq(TYPE_BITS), libc::SOCK_STREAM)?,
            argument(1, MaskedEq(libc::SOCK_NONBLOCK as u64), libc::SOCK_NONBLOCK)?,
        ] {
            fatal.push(SeccompRule::new(vec![argument(0, Eq, family)?, kind])?);
        }
    }
    install(vec![(libc::SYS_socket, fatal)], SeccompAction::KillProcess)?;

    // Other sockets are often opened only to list the machine's interfaces. io_uring could open any, unseen by a filter.
    let not_unix = SeccompRule::new(vec![argument(0, Ne, libc::AF_UNIX)?])?;
    let refused = vec![
        (libc::SYS_socket, vec![not_unix]),
        (libc::SYS_io_uring_setup, Vec::new()),
    ];
    install(refused, SeccompAction::Errno(libc::EPERM as u32))?;

    // SIGSYS would leave a core dump in the user's folder.
    Ok(rlimit::Resource::CORE.set(0, 0)?)
}

#[cfg(not(target_os = "linux"))]
fn guard_this_thread() -> Result<(), &'static str> {
    Err("that needs Linux")
}
