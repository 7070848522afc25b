//! Generators of whole scenarios, as TOML.

use proptest::prelude::*;
use proptest::sample::select;

/// Lines of TOML, each there or not. Choices within a line are split by `|`.
fn some_of(lines: &'static str) -> impl Strategy<Value = String> {
    let line = |choices: &'static str| {
        prop::option::weighted(0.3, select(choices.trim().split('|').collect::<Vec<_>>()))
    };
    lines
        .lines()
        .map(line)
        .collect::<Vec<_>>()
        .prop_map(|lines| {
            lines
                .into_iter()
                .flatten()
                .map(|line| format!("{line}\n"))
                .collect()
        })
}

const SERVER: &str = "latency = '10ms'|latency.exponential = '50ms'
    service = '100ms'|service.uniform = [0, '1s']
    workers = 1|workers = 4
    queue.size = 0|queue.size = 5
    queue.order = 'lifo'
    queue.max_wait = '200ms'
    cancel = true
    respect_deadline = true
    slowdown = '5ms'
    rejection_cost = '5ms'
    error_rate = 0.3|error_rate = 1
    conflict = true
    retry_after = 'date'|retry_after = '1s'|retry_after = 'none'|retry_after = { form = 'body', jitter = 'full' }
    advertise = {}|advertise.dialect = 'ietf'|advertise = { names = 'x-{name}-{field}', reset = 'unix', until = 'full' }
    ban = { rejections = 5, window = '1s', duration = '2s', extend = 'on-rejection' }|ban = { rejections = 2, window = '9s', duration = '1s', scope = 'key' }
    fault.a = { from = 0, to = '1s' }|fault.a = { kind = 'drop', from = '1s', to = '2s', share = 0.5 }
    fault.b = { kind = 'pause', from = '500ms', to = '3s' }|fault.b = { kind = 'slow', factor = 9, from = 0, to = '2s' }
    limit.a = { kind = 'leaky-bucket', burst = 3, rate = '7/s' }|limit.a = { kind = 'concurrency', limit = 2 }|limit.a = { kind = 'quota', limit = 9, permanent = true }
    limit.b = { kind = 'fixed-window', limit = 4, window = '1s', start = 'random', scope = 'client' }|limit.b = { kind = 'sliding-log', limit = 4, window = '1s', count_rejected = true }
    limit.c = { kind = 'sliding-counter', unit = 't', limit = 30, window = '1s' }|limit.c = { unit = 't', burst = 20, rate = '50/s', charge = 'after', refill_every = '300ms' }|limit.c = { kind = 'sliding-log', unit = 't', limit = 60, window = '1s', charge = 'reserve', reserve = 15 }|limit.c = { kind = 'sliding-counter', unit = 't', limit = 60, window = '1s', charge = 'reserve', reserve = 15 }
    connections.handshake = '30ms'|connections = { max = 2, round_trips = 3 }|connections = { handshake.exponential = '200ms', backlog = 1, retransmit = ['100ms', '1s'] }
    probe = { every = '200ms', timeout = '50ms', failures = 1 }|probe = { every = '1s', timeout = '100ms', failures = 2, restart = '500ms' }
    service_per.t = '10ms'";

const POLICY: &str = "timeout = '100ms'|timeout = '1s'
    deadline = '2s'|deadline = '300ms'
    deadline_check = 'interrupt'|deadline_check = 'after-failure'
    stop_on_permanent = true
    never_retry_writes = true
    idempotency_key = true
    retry_on = ['4xx', '5xx', 'timeout', 'refused']
    backoff = { base = '50ms', jitter = 'full' }|backoff = { kind = 'decorrelated', base = '10ms', cap = '1s' }|backoff = { kind = 'polly-v2', base = '1s' }|backoff = { kind = 'windowed', window = '1s' }|backoff = { kind = 'formula', wait = 'max(hint, previous * uniform(1, 2), 50ms * n)', cap = '9s' }
    hint = {}|hint = { combine = 'add', max = '1s', over_max = 'clamp' }|hint = { steps = 'reset', skew = '-1s' }
    pace.rate = '5/s'|pace = { kind = 'fixed-window', limit = 3, window = '1s', start = 'random', max_wait = '1s' }|pace = { kind = 'sliding-log', unit = 't', limit = 30, window = '1s', jitter.add = '99ms', scope = 'key' }|pace = [{ rate = '2/s', retries_only = true, max_wait = 0, scope = 'shared' }, { rate = '9/s', jitter = 'full' }]|pace = { rate = '3/s', retries_only = true }|pace = { rate = '3/s', writes_only = true }|pace = { rate = '90%', scope = 'shared' }|pace = [{ rate = '9/s' }, { rate = '11/s', scope = 'key' }, { rate = '99/s', unit = 't', scope = 'shared' }]
    concurrency = 1|concurrency = 3|concurrency = { limit = 2, max_wait = '100ms' }|concurrency = { limit = 2, hold = 'call' }|concurrency = { limit = 5, hold = 'call', scope = 'shared' }
    start_delay = '200ms'|start_delay.uniform = [0, '1s']
    retry_chance = '70%'
    pause = {}|pause.scope = 'shared'
    overhead.time = '3ms'
    rotate_keys = {}|rotate_keys.on = ['5xx', 'timeout']
    retry_too_large = true
    budget.tokens = 3|budget = { tokens = 6, reserve = '50%' }|budget = { kind = 'ratio', min_rate = '1/s' }|budget = { kind = 'concurrent', retries = 2, scope = 'shared' }
    breaker.consecutive = 2|breaker = { last = 4, slower_than = '150ms' }|breaker = { min_attempts = 2, open_for = '300ms', probes = 2 }|breaker = { min_attempts = 2, retries_only = true, scope = 'key' }
    hedge.after = 0|hedge = { after = '50ms', in_flight = 3 }
    adaptive = {}|adaptive.kind = 'cubic'|adaptive.kind = 'throttle'|adaptive = { kind = 'concurrency', limit = 2, scope = 'key' }|adaptive = { kind = 'remaining', evenly = true, scope = 'shared' }";

/// For a server of three replicas with workers, and something behind it.
const FLEET: &str = "balance = 'least-loaded'|balance = 'two-choices'|balance = 'sticky'|balance = 'round-robin'
    outlier = { failures = 1, eject_for = '300ms', max = '100%' }|outlier = { failures = 2, max = '34%' }
    autoscale = { target = '20%', every = '200ms', delay = '300ms', max = 6, min = 1, scale_down_after = '500ms' }
    fault.r = { kind = 'restart', from = '300ms', to = '2s' }|fault.r = { kind = 'restart', batch = 1, noticed_after = '100ms', from = '150ms', to = '3s' }|fault.r = { kind = 'restart', drain = true, zone = 1, from = 0, to = '1s' }
    fault.s = { kind = 'restart', replicas = [0], from = '250ms', to = '900ms', down_for = '100ms' }
    fault.z = { kind = 'pause', zone = 0, from = 0, to = '1s' }|fault.z = { kind = 'drop', replicas = [1], from = 0, to = '2s' }|fault.z = { kind = 'flush', from = '200ms', to = '1s' }
    cache.size = 2|cache.ttl = '100ms'
    cache.coalesce = true
    pass_through = true
    blocking = false
    connections.handshake = '30ms'|connections = { max = 2, backlog = 1, handshake = '100ms' }
    probe = { every = '200ms', timeout = '50ms', failures = 1 }|probe = { every = '300ms', timeout = '100ms', failures = 1, restart = '500ms' }
    cancel = true
    respect_deadline = true
    latency = '10ms'
    fan_out = 'parallel'
    queue.size = 0|queue.size = 2
    queue.order = 'priority'|queue.order = 'lifo'
    queue.shed_retries_first = true
    queue.codel = { interval = '20ms' }
    limit.a = { kind = 'adaptive-concurrency', min = 1 }|limit.a = { kind = 'leaky-bucket', burst = 3, rate = '7/s' }
    change.a = { at = '250ms', replicas = 1, workers = 3, empty_queue = true }|change.a = { at = 0, balance = 'least-loaded', queue.order = 'priority' }
    change.b = { at = '1s', replicas = 5, queue.size = 1, limit.a = { kind = 'concurrency', limit = 1 } }|change.b = { at = '400ms', policy.attempts = 1, cancel = true }";

const POOL: &str = "size = 2|size = 5
    min = 1|min = 2
    max_idle = 2
    max_wait = 0|max_wait = '300ms'
    connect_timeout = '50ms'|connect_timeout = '2s'
    idle = '200ms'
    max_age = '150ms'|max_age.uniform = [0, '2s']
    streams = 3
    connect = 'background'|connect = 'one-at-a-time'
    refill_wait = { base = '500ms', cap = '9s' }";

/// The table of a pool for the policy at `path`, if there are `keys`.
fn pool(path: &str, keys: Option<String>) -> String {
    keys.map_or(String::new(), |keys| format!("[{path}.pool]\n{keys}"))
}

const FALLBACK: &str = "fallback.on = [429]|fallback.on = ['timeout', 'refused']
    fallback.cool_for = '1s'
    fallback.scope = 'shared'|fallback.scope = 'key'
    fallback.policy = { attempts = 2, timeout = '2s' }";

fn workload() -> impl Strategy<Value = String> {
    let kinds = vec![
        "calls = 30",
        "calls = 20\nspread = '2s'",
        "kind = 'batch'\ncalls = 25\nworkers = 2",
        "kind = 'poisson'\nrate = '9/s'\nduration = '4s'",
        "kind = 'periodic'\nevery = '1s'\nduration = '5s'",
    ];
    (
        select(kinds),
        select(vec!["clients = 1", "clients = 4\nkeys = 2"]),
        some_of("write = true\ncost.t.uniform = [0, 40]"),
    )
        .prop_map(|(kind, clients, rest)| format!("{kind}\n{clients}\n{rest}"))
}

prop_compose! {
    pub fn scenario()(
        seed in 0..1000u32, horizon in select(vec!["5s", "10m"]), workload in workload(), server in some_of(SERVER), policy in some_of(POLICY),
        inner in prop::option::weighted(0.3, some_of(POLICY)), background in prop::option::weighted(0.3, workload()),
        service in prop::option::weighted(0.3, (some_of(SERVER), some_of("fan_out = 'parallel'"), some_of("replicas = 2"))),
        fallback in prop::option::weighted(0.3, (some_of(SERVER), some_of(FALLBACK))),
        pooled in prop::option::weighted(0.4, some_of(POOL)),
    ) -> String {
        let pool = pool(if inner.is_some() { "policy.p.wraps" } else { "policy.p" }, pooled);
        let inner = inner.map_or(String::new(), |inner| format!("[policy.p.wraps]\nattempts = 2\n{inner}"));
        let background = background.map_or(String::new(), |group| format!("[background.b]\npolicy = 'openai'\nsame_keys = {}\n{group}", !group.contains("keys")));
        let service = service.map_or(String::new(), |(service, fan, copies)| format!("depends_on = ['s', 's']\n{fan}[service.s]\n{service}{copies}"));
        let (second, fallback) = fallback.map_or(Default::default(), |(second, keys)| (format!("[service.second]\n{second}"), format!("fallback.to = 'second'\n{keys}")));
        format!(
            "seed = {seed}\ntrials = 1\nhorizon = '{horizon}'\n[workload]\n{workload}{background}[policy.p]\nattempts = 4\n{policy}{fallback}{inner}{pool}\
             [server]\ndefault_cost.t = 5\nlimit.main = {{ burst = 5, rate = '6/s' }}\n{server}{service}{second}"
        )
    }
}

prop_compose! {
    pub fn fleet()(
        seed in 0..1000u32, workload in workload(), polls in any::<bool>(), fleet in some_of(FLEET), behind in some_of(SERVER),
        policy in some_of(POLICY), elsewhere in any::<bool>(), pooled in prop::option::weighted(0.5, some_of(POOL)), optional in any::<bool>(),
    ) -> String {
        let workload = if polls { "kind = 'batch'\nworkers = 9\nthink = '200ms'\nspread = '1s'\nduration = '3s'".into() } else { workload };
        format!(
            "seed = {seed}\ntrials = 1\nhorizon = '10m'\n[workload]\nclass = {{ a = {{ share = 0.3, priority = 1, cost.t = 2 }}, b.write = true }}\n{workload}\n\
             [policy.p]\nattempts = 3\nretry_elsewhere = {elsewhere}\n{}\
             [server]\ndefault_cost.t = 5\nreplicas = 3\nzones = 2\nworkers = 1\nservice = '100ms'\ncache.keys = 4\n\
             depends_on = [{{ service = 's', share = 0.8, optional = {optional} }}, {{ service = 's', class = 'a', policy.attempts = 2 }}]\n{fleet}[service.s]\n{behind}",
            policy.replace("writes_only", "retries_only") + &pool("policy.p", pooled)
        )
    }
}

prop_compose! {
    /// A mix of two policies, whose clients may stay connected.
    pub fn mixed_fleet()(
        seed in 0..1000u32, stay_connected in any::<bool>(), fleet in some_of(FLEET), behind in some_of(SERVER),
        policies in [some_of(POLICY), some_of(POLICY)], pooled in prop::option::weighted(0.7, some_of(POOL)),
    ) -> String {
        let workload = if stay_connected { "kind = 'connected'" } else { "kind = 'poisson'\nrate = '9/s'" };
        let [a, b] = policies;
        format!(
            "seed = {seed}\ntrials = 1\nhorizon = '10m'\ncompare = ['p']\n[workload]\nclients = 12\nduration = '4s'\n{workload}\n\
             [policy.p]\nmix = {{ a = 0.25, b = 0.75 }}\n[policy.a]\nattempts = 3\n{a}[policy.b]\nattempts = 4\n{b}\
             [policy.onward]\nattempts = 2\ntimeout = '400ms'\n{}\
             [server]\ndefault_cost.t = 5\nreplicas = 3\nzones = 2\nworkers = 1\nservice = '100ms'\ncache.keys = 4\ndepends_on = 's'\n\
             policy = 'onward'\nfault.deploy = {{ kind = 'restart', replicas = [1], from = '1s', to = '2s' }}\n{fleet}[service.s]\n{behind}",
            pool("policy.onward", pooled)
        )
    }
}
