//! The ConfigMaps as they stand, each with its last good version.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use xxhash_rust::xxh64::xxh64;

use super::snapshot::Chosen;
use super::{Document, Problem, ProblemKind, Role, Snapshot, Source};
use crate::manifest::diagnostic::Diagnostic;

#[derive(Debug, Default)]
pub struct Store {
    by_id: BTreeMap<String, Held>,
}

#[derive(Debug)]
struct Held {
    source: Arc<Source>,
    faults: Vec<Diagnostic>,
    good: Option<Good>,
}

#[derive(Debug)]
struct Good {
    role: Role,
    document: Document,
    digest: u64,
}

impl Store {
    /// Takes a new or changed ConfigMap. One that is as before is not parsed again.
    pub fn apply(&mut self, source: Source) {
        if self.by_id.get(&source.id).is_some_and(|held| *held.source == source) {
            return;
        }
        let before = self.by_id.remove(&source.id).and_then(|held| held.good);
        let (good, faults) = match (source.parse(), source.role()) {
            (Ok(document), Ok(role)) => {
                let parts = [Some(&*source.name), source.pool_label.as_deref(), source.text().ok()];
                let digest = parts.iter().fold(0, |seed, part| xxh64(part.unwrap_or_default().as_bytes(), seed));
                (Some(Good { role, document, digest }), Vec::new())
            }
            (parsed, _) => (before, parsed.err().unwrap_or_default()),
        };
        self.by_id.insert(source.id.clone(), Held { source: Arc::new(source), faults, good });
    }

    pub fn remove(&mut self, id: &str) {
        self.by_id.remove(id);
    }

    /// Takes a complete listing: what it lacks was deleted.
    pub fn replace(&mut self, sources: impl IntoIterator<Item = Source>) {
        let mut listed = HashSet::new();
        for source in sources {
            listed.insert(source.id.clone());
            self.apply(source);
        }
        self.by_id.retain(|id, _| listed.contains(id));
    }

    pub fn compile(&self) -> Snapshot {
        let mut all: Vec<&Held> = self.by_id.values().collect();
        // A manifest that has no creation time is yet to be applied, so it is the youngest.
        all.sort_by_key(|held| (held.source.created.is_none(), held.source.created, &held.source.name));

        let (mut holders, mut chosen, mut problems) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut digest = 0u64;
        for Held { source, faults, good } in all {
            let mut report = |kind| problems.push(Problem { source: source.clone(), kind });
            if !faults.is_empty() {
                report(ProblemKind::Rejected { faults: faults.clone(), has_last_good: good.is_some() });
            }
            let Some(role) = good.as_ref().map(|good| good.role.clone()).or_else(|| source.role().ok()) else {
                continue;
            };
            if let Some(&by) = holders.get(&role).filter(|_| !matches!(role, Role::Cordon | Role::Pause)) {
                report(ProblemKind::Shadowed { by: String::clone(by) });
                continue;
            }
            holders.insert(role.clone(), &source.name);
            // A sum, so that the same text gives the same revision in any order: on disk as in a cluster.
            digest = digest.wrapping_add(good.as_ref().map_or(0, |good| good.digest));
            chosen.push(Chosen { role, name: &source.name, document: good.as_ref().map(|good| &good.document) });
        }
        Snapshot::compile(&chosen, format!("{:08x}", digest >> 32), problems)
    }
}

impl FromIterator<Source> for Store {
    fn from_iter<I: IntoIterator<Item = Source>>(sources: I) -> Self {
        let mut store = Self::default();
        store.replace(sources);
        store
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Mode;
    use crate::testing::source;

    fn mode(store: &Store, pool: &str) -> Option<Mode> {
        store.compile().pool(pool).map(|pool| pool.mode)
    }

    #[test]
    fn keeps_the_last_good_version_while_others_reload() {
        let mut store = Store::from_iter([source("pool", "a", "mode: audit"), source("pool", "b", "mode: audit")]);
        let revision = store.compile().revision;
        store.apply(source("pool", "a", "mode: broken"));
        assert_eq!(store.compile().revision, revision);
        store.apply(source("pool", "b", "mode: off"));
        assert_eq!((mode(&store, "a"), mode(&store, "b")), (Some(Mode::Audit), Some(Mode::Off)));
        assert!(store.compile().problems[0].to_string().contains("last good version stays in force"));
        assert_ne!(store.compile().revision, revision);
    }

    #[test]
    fn governs_nothing_without_a_good_version() {
        let broken = |kind| Store::from_iter([source(kind, "a", "nonsense: 1")]);
        assert_eq!((mode(&broken("pool"), "a"), mode(&broken("pool"), "b")), (None, Some(Mode::Enforce)));
        assert!(broken("system").compile().system_is_broken);
        assert!(broken("cordon").compile().cordons.is_empty());
    }

    #[test]
    fn lets_the_older_win_and_then_the_first_by_name() {
        let rival = |name: &str, second, text| Source {
            pool_label: Some("p".into()),
            created: jiff::Timestamp::from_second(second).ok(),
            ..source("pool", name, text)
        };
        let mut store = Store::from_iter([rival("z", 1, "mode: off"), rival("b", 2, ""), rival("a", 2, "mode: audit")]);
        assert_eq!(mode(&store, "p"), Some(Mode::Off));
        store.remove("z");
        assert_eq!(mode(&store, "p"), Some(Mode::Audit));
        assert_eq!(store.compile().problems[0].kind, ProblemKind::Shadowed { by: "a".into() });
    }

    #[test]
    fn resolves_an_alias_to_the_older_pool_unless_a_pool_has_that_name() {
        let aged = |name, second, text| Source {
            created: jiff::Timestamp::from_second(second).ok(),
            ..source("pool", name, text)
        };
        let config = Store::from_iter([
            aged("old", 1, "aliases: [shared, new, broken]"),
            aged("new", 2, "aliases: [shared, own]"),
            aged("broken", 3, "nonsense: 1"),
            source("system", "system", "defaultPool: own"),
            source("cordon", "cordon", "{zone: a, pools: [shared, old, other]}"),
        ])
        .compile();
        let resolved = ["shared", "own", "new", "broken", "other"].map(|name| config.resolve(name));
        assert_eq!(resolved, ["old", "new", "new", "broken", "other"]);
        assert_eq!(config.default_pool, "new");
        assert_eq!(config.cordons[0].pools, Some(vec!["old".into(), "other".into()]));
    }

    #[test]
    fn admits_namespaces_by_name_or_prefix() {
        let config = Store::from_iter([source("pool", "p", "namespaces: [etl, team-*]")]).compile();
        let admitted =
            ["etl", "etl-2", "team-a", "team", "my-team-a"].map(|name| config.pool("p").unwrap().admits(name));
        assert_eq!(admitted, [true, false, true, false, false]);
        assert!(config.defaults.admits("any"));
    }

    #[test]
    fn fills_settings_in_from_the_system_and_then_the_defaults() {
        let system = "{autoscaled: true, balanceBy: nvidia.com/gpu, autoCordon: {for: 90s}, neutralResources: a.io/b}";
        let config = Store::from_iter([source("system", "s", system), source("pool", "p", "autoscaled: no")]).compile();
        let pool = config.pool("p").unwrap();
        assert_eq!((pool.autoscaled, config.defaults.autoscaled), (Some(false), Some(true)));
        assert_eq!((pool.balance_by.to_string(), pool.assumed_gang_size), ("nvidia.com/gpu".into(), 16));
        assert_eq!((config.auto_cordon.length.as_secs(), config.auto_cordon.after.as_secs()), (90, 300));
        assert_eq!(config.neutral_resources, ["a.io/b", "vpc.amazonaws.com/pod-eni"]);
    }

    #[test]
    fn drops_what_a_listing_lacks() {
        let mut store = Store::from_iter([source("pool", "a", "mode: off")]);
        store.replace([]);
        assert_eq!(mode(&store, "a"), Some(Mode::Enforce));
    }
}
