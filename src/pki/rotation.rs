//! The next step of the shared certificate's life, as a pure function of the Secret, the bundles and the time.
//!
//! A rotation has three phases, each of which lasts `overlap` from when every `caBundle` shows it:
//! trust the next CA, switch to its certificate, drop the old CA.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Issued, Serving, certificates};

/// The most that a replica waits, after a CA is published, before it leaves a certificate that still works.
const MAX_SETTLE: SignedDuration = SignedDuration::from_secs(15);

const CURRENT_KEYS: [&str; 3] = ["ca.crt", "tls.crt", "tls.key"];
const NEXT_KEYS: [&str; 3] = ["next-ca.crt", "next-tls.crt", "next-tls.key"];
const OLD_CA_KEY: &str = "old-ca.crt";
const SINCE_KEY: &str = "published-at";

#[derive(Clone, Debug)]
pub struct Policy {
    /// The name that the API server checks: `SERVICE.NAMESPACE.svc`.
    pub name: String,
    pub lifetime: SignedDuration,
    pub overlap: SignedDuration,
}

/// What the Secret holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct State {
    pub current: Issued,
    pub next: Option<Issued>,
    /// CAs that some replica may still be serving under.
    pub old_ca: Option<String>,
    /// When this phase's bundle was first seen in every registration.
    pub published_at: Option<Timestamp>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Wait,
    /// Store a new certificate as the current one, since there is none that works.
    Replace {
        old_ca: Option<String>,
    },
    /// Store this state, with a new certificate as the next one.
    Stage(State),
    Store(State),
    /// Store this state, which lacks the `damaged` keys.
    Repair {
        state: State,
        damaged: &'static [&'static str],
    },
    /// Write this as every `caBundle`.
    Publish(String),
}

impl State {
    /// `None` if the current certificate, its key or its CA is missing.
    pub fn from_data(get: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let issued = |[ca, certificate, key]: [&str; 3]| {
            Some(Issued { ca: get(ca)?, certificate: get(certificate)?, key: get(key)? })
        };
        Some(Self {
            current: issued(CURRENT_KEYS)?,
            next: issued(NEXT_KEYS),
            old_ca: get(OLD_CA_KEY),
            published_at: get(SINCE_KEY).and_then(|time| time.parse().ok()),
        })
    }

    pub fn to_data(&self) -> BTreeMap<&'static str, String> {
        let entries = |keys: [&'static str; 3], issued: &Issued| {
            keys.into_iter().zip([issued.ca.clone(), issued.certificate.clone(), issued.key.clone()])
        };
        (entries(CURRENT_KEYS, &self.current))
            .chain(self.next.iter().flat_map(|next| entries(NEXT_KEYS, next)))
            .chain(self.old_ca.clone().map(|ca| (OLD_CA_KEY, ca)))
            .chain(self.published_at.map(|time| (SINCE_KEY, time.to_string())))
            .collect()
    }

    /// Oldest first, so that the switch itself leaves the text as it is.
    pub fn bundle(&self) -> String {
        let all = self.old_ca.iter().chain([&self.current.ca]).chain(self.next.iter().map(|next| &next.ca));
        all.flat_map(|ca| [ca.trim(), "\n"]).collect()
    }

    pub fn of(current: Issued, old_ca: Option<String>) -> Self {
        Self { current, next: None, old_ca, published_at: None }
    }
}

impl Policy {
    /// `bundles` holds the `caBundle` of each webhook that is registered: none, before the install is complete.
    pub fn next_step(&self, state: Option<&State>, bundles: &[String], now: Timestamp) -> Step {
        let Some((state, serving)) = state.and_then(|state| Some((state, self.usable(&state.current, now)?))) else {
            // Replicas may still be serving a certificate that the lost Secret held.
            let old_ca = bundles.iter().find(|bundle| certificates(bundle.as_bytes()).is_ok()).cloned();
            return Step::Replace { old_ca };
        };
        // One bad PEM block would spoil the whole bundle.
        if state.old_ca.as_ref().is_some_and(|pem| !holds_a_certificate(pem)) {
            return Step::Repair {
                state: State { old_ca: None, published_at: None, ..state.clone() },
                damaged: &[OLD_CA_KEY],
            };
        }
        if state.next.as_ref().is_some_and(|next| self.usable(next, now).is_none()) {
            return Step::Repair {
                state: State { next: None, published_at: None, ..state.clone() },
                damaged: &NEXT_KEYS,
            };
        }
        let bundle = state.bundle();
        if bundles.iter().any(|published| *published != bundle) {
            return Step::Publish(bundle);
        }
        if state.next.is_none() && state.old_ca.is_none() {
            let is_due = now.duration_until(serving.not_after) < self.lifetime / 3;
            return if is_due { Step::Stage(State::of(state.current.clone(), None)) } else { Step::Wait };
        }
        let Some(published_at) = state.published_at else {
            return Step::Store(State { published_at: Some(now), ..state.clone() });
        };
        // A certificate that is about to expire cannot wait out the overlap.
        let is_urgent = state.next.is_some() && now.duration_until(serving.not_after) < self.settle() * 2;
        if published_at.duration_until(now) < self.overlap && !is_urgent {
            return Step::Wait;
        }
        Step::Store(match state.next.clone() {
            Some(next) => State::of(next, Some(state.current.ca.clone())),
            None => State::of(state.current.clone(), None),
        })
    }

    /// The certificate that a replica should change to, if any, given the one that it serves.
    pub fn adopt(&self, state: &State, bundles: &[String], own: Option<&Serving>, now: Timestamp) -> Option<Serving> {
        let is_trusted =
            |serving: &Serving| bundles.iter().all(|bundle| serving.is_trusted(bundle.as_bytes(), &self.name, now));
        let current = self.usable(&state.current, now).filter(is_trusted)?;
        // An API server learns of a new `caBundle` a moment after it is stored.
        let has_settled =
            state.old_ca.is_none() || state.published_at.is_some_and(|at| at.duration_until(now) >= self.settle());
        match own {
            Some(own) if own.key.cert == current.key.cert => None,
            Some(own) if is_trusted(own) && own.is_valid_at(now) && !has_settled => None,
            _ => Some(current),
        }
    }

    fn settle(&self) -> SignedDuration {
        (self.overlap / 4).min(MAX_SETTLE)
    }

    fn usable(&self, issued: &Issued, now: Timestamp) -> Option<Serving> {
        issued.serving().ok().filter(|serving| serving.is_trusted(issued.ca.as_bytes(), &self.name, now))
    }
}

fn holds_a_certificate(pem: &str) -> bool {
    certificates(pem.as_bytes()).is_ok_and(|all| all.iter().any(|der| x509_parser::parse_x509_certificate(der).is_ok()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One Secret, one registration and one replica, a minute at a time.
    struct World {
        policy: Policy,
        now: Timestamp,
        state: Option<State>,
        bundles: Vec<String>,
        own: Option<Serving>,
        switches: usize,
    }

    impl World {
        fn started() -> Self {
            let (lifetime, overlap) = (SignedDuration::from_mins(90), SignedDuration::from_mins(5));
            let policy = Policy { name: "z.n.svc".into(), lifetime, overlap };
            let now = "2030-01-01T00:00:00Z".parse().unwrap();
            let mut world = Self { policy, now, state: None, bundles: vec![String::new()], own: None, switches: 0 };
            world.settle();
            world
        }

        fn settle(&mut self) {
            for _ in 0..10 {
                let fresh =
                    || Issued::new(std::slice::from_ref(&self.policy.name), self.now, self.policy.lifetime).unwrap();
                let store = |state: State| {
                    let data = state.to_data();
                    State::from_data(|key| data.get(key).cloned())
                };
                match self.policy.next_step(self.state.as_ref(), &self.bundles, self.now) {
                    Step::Replace { old_ca } => self.state = store(State::of(fresh(), old_ca)),
                    Step::Stage(state) => self.state = store(State { next: Some(fresh()), ..state }),
                    Step::Store(state) | Step::Repair { state, .. } => self.state = store(state),
                    Step::Publish(bundle) => self.bundles = vec![bundle],
                    Step::Wait => {
                        let state = self.state.as_ref().unwrap();
                        if let Some(new) = self.policy.adopt(state, &self.bundles, self.own.as_ref(), self.now) {
                            (self.own, self.switches) = (Some(new), self.switches + 1);
                        }
                        return;
                    }
                }
            }
            panic!("the steps do not come to rest");
        }

        /// What is served must be trusted by the bundle, and by that of an API server which is a minute behind.
        fn run(&mut self, minutes: usize) {
            for _ in 0..minutes {
                let lagging = self.bundles[0].clone();
                self.now += SignedDuration::from_mins(1);
                self.settle();
                assert!(self.is_served_under(&lagging) && self.is_served_under(&self.bundles[0]), "at {}", self.now);
            }
        }

        fn is_served_under(&self, bundle: &str) -> bool {
            self.own.as_ref().unwrap().is_trusted(bundle.as_bytes(), &self.policy.name, self.now)
        }

        fn cas(&self) -> usize {
            certificates(self.bundles[0].as_bytes()).unwrap().len()
        }
    }

    #[test]
    fn rotates_without_a_gap_and_drops_the_old_ca() {
        let mut world = World::started();
        world.run(63);
        assert_eq!((world.switches, world.cas()), (1, 2));
        world.run(77);
        assert_eq!((world.switches, world.cas()), (3, 1));
    }

    #[test]
    fn heals_a_deleted_secret_without_a_gap() {
        let mut world = World::started();
        world.state = None;
        world.run(7);
        assert_eq!((world.switches, world.cas()), (2, 1));
    }

    #[test]
    fn drops_a_damaged_spare_and_goes_on_rotating() {
        let block = |body| format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----");
        for junk in [String::new(), "junk".into(), block("!"), block("AAAA"), block("AAAA")[..30].into()] {
            for is_next in [false, true] {
                let mut world = World::started();
                let state = world.state.as_mut().unwrap();
                match is_next {
                    true => state.next = Some(Issued { ca: junk.clone(), ..state.current.clone() }),
                    false => state.old_ca = Some(junk.clone()),
                }
                // The release published the damage, and a new replica has nothing to serve yet.
                (world.bundles, world.own) = (vec![state.bundle()], None);
                world.settle();
                assert!(world.is_served_under(&world.bundles[0]) && world.cas() == 1, "{junk}");
                world.run(80);
                assert_eq!(world.switches, 3);
            }
        }
    }

    #[test]
    fn heals_at_once_where_nothing_works() {
        let faults: [fn(&mut World); 5] = [
            |world| world.bundles = vec!["\n".into()],
            |world| (world.state, world.bundles) = (None, vec![String::new()]),
            |world| world.state.as_mut().unwrap().current.key = "junk".into(),
            |world| world.now += SignedDuration::from_hours(99),
            |world| world.policy.name = "renamed.n.svc".into(),
        ];
        for fault in faults {
            let mut world = World::started();
            fault(&mut world);
            world.settle();
            assert!(world.is_served_under(&world.bundles[0]));
        }
    }
}
