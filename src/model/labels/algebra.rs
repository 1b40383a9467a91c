//! Which nodes a set of requirements allows, worked out without seeing any node.

use std::collections::{BTreeMap, BTreeSet};

use super::{Operator, Requirement, keys};
use crate::model::text::Text;

/// What one label may be on a node. The default allows anything.
///
/// "The node lacks the label" is tracked apart from the values: `NotIn` allows it and `In` does not.
#[derive(Clone, Debug, Default)]
pub struct ValueSet<'a> {
    pub must_exist: bool,
    only: Option<BTreeSet<&'a str>>,
    except: BTreeSet<&'a str>,
    above: Option<i64>,
    below: Option<i64>,
}

impl<'a> ValueSet<'a> {
    pub fn narrow(&mut self, operator: Operator, values: impl IntoIterator<Item = &'a str>) {
        self.must_exist |= !matches!(operator, Operator::NotIn | Operator::DoesNotExist);
        let mut values = values.into_iter();
        match operator {
            Operator::In => self.keep_only(values),
            Operator::NotIn => self.except.extend(values),
            Operator::Exists => {}
            Operator::DoesNotExist => self.keep_only([]),
            Operator::Gt | Operator::Lt => match (values.next().map(str::parse), values.next()) {
                (Some(Ok(bound)), None) if operator == Operator::Gt => self.bound(Some(bound), None),
                (Some(Ok(bound)), None) => self.bound(None, Some(bound)),
                // The API server lets such a rule through, and the scheduler matches no node with it.
                _ => self.keep_only([]),
            },
        }
    }

    pub fn intersect(&mut self, other: &Self) {
        self.must_exist |= other.must_exist;
        if let Some(only) = &other.only {
            self.keep_only(only.iter().copied());
        }
        self.except.extend(&other.except);
        self.bound(other.above, other.below);
    }

    /// Whether a node whose label has this value passes.
    pub fn allows(&self, value: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(value)) && !self.excludes(value) && self.in_bounds(value)
    }

    /// Whether a `NotIn` names the value.
    pub fn excludes(&self, value: &str) -> bool {
        self.except.contains(value)
    }

    /// The allowed values in order, where an `In` has listed them.
    pub fn listed(&self) -> Option<impl Iterator<Item = &'a str> + '_> {
        let only = self.only.as_ref().filter(|_| self.must_exist)?;
        Some(only.iter().copied().filter(|value| !self.excludes(value) && self.in_bounds(value)))
    }

    pub fn is_satisfiable(&self) -> bool {
        !self.must_exist || self.allows_some_value()
    }

    pub fn allows_some_value(&self) -> bool {
        if let Some(only) = &self.only {
            return only.iter().any(|value| self.allows(value));
        }
        if !self.is_bounded() {
            return true;
        }
        // A label value cannot start with '-'. The search ends after at most `except.len()` misses.
        let Some(first) = self.above.map_or(Some(0), |above| above.checked_add(1)) else { return false };
        (first.max(0)..=i64::MAX)
            .take_while(|number| self.below.is_none_or(|below| *number < below))
            .any(|number| !self.excludes(&number.to_string()))
    }

    fn keep_only(&mut self, values: impl IntoIterator<Item = &'a str>) {
        // Not `collect`, which would first gather and sort the values in a vector.
        let mut kept = BTreeSet::new();
        kept.extend(values.into_iter().filter(|value| self.only.as_ref().is_none_or(|only| only.contains(value))));
        self.only = Some(kept);
    }

    fn bound(&mut self, above: Option<i64>, below: Option<i64>) {
        self.above = self.above.max(above);
        self.below = self.below.into_iter().chain(below).min();
    }

    fn is_bounded(&self) -> bool {
        self.above.is_some() || self.below.is_some()
    }

    fn in_bounds(&self, value: &str) -> bool {
        !self.is_bounded()
            || value.parse::<i64>().is_ok_and(|number| {
                self.above.is_none_or(|above| number > above) && self.below.is_none_or(|below| number < below)
            })
    }
}

/// Requirements that must all hold, by label key.
#[derive(Clone, Debug, Default)]
pub struct Requirements<'a>(BTreeMap<&'a str, ValueSet<'a>>);

impl<'a> Requirements<'a> {
    pub fn narrow(&mut self, key: &'a str, operator: Operator, values: impl IntoIterator<Item = &'a str>) {
        self.0.entry(keys::canonical(key)).or_default().narrow(operator, values);
    }

    /// The values that the key is held to. Empty where no rule lists any.
    pub fn listed(&self, key: &str) -> Vec<&'a str> {
        self.get(key).and_then(ValueSet::listed).into_iter().flatten().collect()
    }

    pub fn add(&mut self, rule: &'a Requirement<'a>) {
        self.narrow(&rule.key, rule.operator, rule.values.iter().map(Text::as_str));
    }

    pub fn get(&self, key: &str) -> Option<&ValueSet<'a>> {
        self.0.get(keys::canonical(key))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'a str, &ValueSet<'a>)> {
        self.0.iter().map(|(key, values)| (*key, values))
    }

    pub fn is_satisfiable(&self) -> bool {
        self.conflict().is_none()
    }

    /// The first key for which nothing will do.
    pub fn conflict(&self) -> Option<&'a str> {
        self.iter().find(|(_, values)| !values.is_satisfiable()).map(|(key, _)| key)
    }

    /// What is allowed under all the keys that hold a zone's name, taken together.
    pub fn zone_names(&self) -> ValueSet<'a> {
        let mut names = ValueSet::default();
        for key in keys::ZONE_NAME_KEYS {
            // That a node lacks a CSI driver's label says nothing about its zone.
            if let Some(values) = self.get(key).filter(|values| key == keys::ZONE || values.allows_some_value()) {
                names.intersect(values);
            }
        }
        names
    }

    /// Whether these requirements can still be met with `rules` added, given that each side can be alone.
    pub fn admits(&self, rules: &'a [Requirement<'a>]) -> bool {
        let mut shared = Self::default();
        for rule in rules {
            if let Some(values) = self.get(&rule.key) {
                shared.0.entry(keys::canonical(&rule.key)).or_insert_with(|| values.clone());
                shared.add(rule);
            }
        }
        shared.is_satisfiable()
    }
}

impl<'a> FromIterator<&'a Requirement<'a>> for Requirements<'a> {
    fn from_iter<I: IntoIterator<Item = &'a Requirement<'a>>>(rules: I) -> Self {
        let mut all = Self::default();
        rules.into_iter().for_each(|rule| all.add(rule));
        all
    }
}

#[cfg(test)]
mod tests {
    use super::Operator::*;
    use super::*;

    type Rules = &'static [(Operator, &'static [&'static str])];

    fn set(rules: Rules) -> ValueSet<'static> {
        let mut set = ValueSet::default();
        rules.iter().for_each(|(operator, values)| set.narrow(*operator, values.iter().copied()));
        set
    }

    #[test]
    fn decides_what_can_be_satisfied() {
        let table: [(Rules, bool); 14] = [
            (&[(In, &["a", "b"]), (NotIn, &["a"])], true),
            (&[(In, &["a"]), (In, &["b"])], false),
            (&[(In, &["a"]), (NotIn, &["a"])], false),
            (&[(NotIn, &["a"]), (DoesNotExist, &[])], true),
            (&[(Exists, &[]), (DoesNotExist, &[])], false),
            (&[(DoesNotExist, &[]), (Gt, &["1"])], false),
            (&[(Gt, &["5"]), (Lt, &["7"])], true),
            (&[(Gt, &["5"]), (Lt, &["6"])], false),
            (&[(Gt, &["5"]), (Lt, &["7"]), (NotIn, &["6"])], false),
            (&[(In, &["x", "5"]), (Gt, &["5"])], false),
            (&[(In, &["x", "6"]), (Gt, &["5"])], true),
            (&[(Lt, &["0"])], false),
            (&[(Gt, &["9223372036854775807"])], false),
            (&[(Gt, &["five"])], false),
        ];
        for (rules, expected) in table {
            assert_eq!(set(rules).is_satisfiable(), expected, "{rules:?}");
            let (first, rest) = rules.split_at(1);
            let mut halves = set(first);
            halves.intersect(&set(rest));
            assert_eq!(halves.is_satisfiable(), expected, "intersecting {rules:?}");
        }
    }

    #[test]
    fn lists_values_only_after_an_in() {
        let listed = |rules| set(rules).listed().map(Vec::from_iter);
        assert_eq!(listed(&[(In, &["c", "b", "a"]), (NotIn, &["b"])]), Some(vec!["a", "c"]));
        assert_eq!(listed(&[(NotIn, &["b"])]), None);
        assert_eq!(listed(&[(DoesNotExist, &[])]), None);
    }

    #[test]
    fn sees_a_conflict_through_a_beta_key() {
        let author = [Requirement::new("beta.kubernetes.io/arch", In, ["arm64"])];
        let (amd64, disk) = ([Requirement::new(keys::ARCH, In, ["amd64"])], [Requirement::new("disk", In, ["ssd"])]);
        assert!(!Requirements::from_iter(&author).admits(&amd64));
        assert!(Requirements::from_iter(&author).admits(&disk));
    }
}
